"""Any text gives a result or one of our errors."""

from contextlib import suppress

from hypothesis import example, given, settings
from hypothesis import strategies as st

import causalbrl as cb

RECORDS = {
    "Z": [0, 0, 0, 0, 1, 1, 1, 1],
    "X": ["a", "a", "b", "b"] * 2,
    "Y": [0, 1] * 4,
    "n": [30, 20, 0, 0, 10, 5, 12, 40],
}
DIAGRAM = cb.CausalDiagram.parse("Z -> X -> Y, X <-> Y")
LABELS = {"X": ["a", "b"] * 4 + ["c", "Y"], "Y": ["0", "1"] * 4 + ["0.5", "Y"], "Z": ["0", "1"]}
names = st.sampled_from("XYYZ")


def pairs(signs):
    return names.flatmap(
        lambda n: st.tuples(st.just(n), st.sampled_from(signs), st.sampled_from(LABELS[n]))
    )


settings_ = st.lists(pairs(["="]).map("".join), min_size=1, max_size=2).map(",".join)
worlds = st.just("") | settings_.map("[{}]".format) | settings_.map("[X=X[{}]]".format)
events = st.builds("{0[0]}{1}{0[1]}{0[2]}".format, pairs(["="] * 4 + ["!=", "<", ">="]), worlds)
conditions = st.just("") | events.map("|{}".format) | settings_.map("|do({})".format)
numbers = st.sampled_from(["0", "1", "0.3", "2", "1e300", "1e-300", "1e16"])
terms = st.builds("P({}{})".format, events | st.builds("{},{}".format, events, events), conditions)
terms |= st.builds("E({}{}{})".format, names, worlds, conditions)
queries = st.recursive(
    terms | numbers,
    lambda inner: st.builds("({}){}({})".format, inner, st.sampled_from("+-*/"), inner),
    max_leaves=3,
)
assumptions = events | st.builds(
    "{}{}{}".format, queries, st.sampled_from(["<=", "=", ">"]), queries
)


def damaged(texts, scraps):
    def splice(text, start, length, scrap):
        return text[: start % (len(text) + 1)] + scrap + text[start % (len(text) + 1) + length :]

    scraps = st.sampled_from(scraps) | st.text(max_size=3)
    return st.builds(splice, texts, st.integers(0, 200), st.integers(0, 3), scraps) | st.text()


def answers_or_refuses(query, assumption=()):
    with suppress(cb.CausalBRLError):
        answer = cb.bounds(query, DIAGRAM, RECORDS, "n", assumptions=assumption, time_limit=0.5)
        low, high = answer.confidence_interval()
        assert low <= answer.lower <= answer.upper <= high
        assert query in repr(answer)


@settings(max_examples=200)
@given(queries | damaged(queries, ["(", ")", "[", "]", "|", '"', "do(", "-", "٣", "\0"]))
@example("(" * 4000 + "E(Y)" + ")" * 4000)
@example("-" * 199 + "E(Y[X=a])")
@example("P(Y" + "[X=X" * 150 + "]" * 150 + "=1)")
@example("1e300 * 1e300 - 1e300 * 1e300")
@example("P(" + "Y " * 4000 + "é")
def test_any_query(query):
    answers_or_refuses(query)


@settings(max_examples=150)
@given(assumptions | damaged(assumptions, ["=", "<", "E[", "]"]))
def test_any_assumption(assumption):
    answers_or_refuses("E(Y[X=b]) - E(Y[X=a])", [assumption])


TOKENS = [
    *"XY{}[];,=:\n\"'#<>",
    "->",
    "<->",
    "<-",
    "--",
    " a b ",
    "dir=both",
    "subgraph ",
    "node ",
    "/*",
    "latent",
]
TEXTS = [
    "Z -> X -> Y, X <-> Y",
    'dag { "a b" [latent] X <-> Y Z -> { X Y } }',
    "digraph g { edge [dir=back]; X:n -> Y }",
]
tokens = st.lists(st.sampled_from(TOKENS), max_size=12).map("".join)


@settings(max_examples=600)
@given(damaged(st.sampled_from(TEXTS), TOKENS) | tokens | tokens.map("dag {{ {} }}".format))
@example("a " * 50_000 + "!")
@example("dag { " + "<" * 50_000)
@example("dag { " + "/* " * 30_000)
def test_any_diagram(text):
    try:
        diagram = cb.CausalDiagram.parse(text)
    except cb.CausalBRLError:
        return
    assert diagram.observed
    assert repr(diagram).startswith("CausalDiagram.parse(")
