import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import causalbrl as cb


def test_text_and_graph_say_the_same():
    graph = nx.DiGraph([("Z", "X"), ("X", "M"), ("M", "Y"), ("U", "X"), ("U", "Y")])
    diagram = cb.CausalDiagram(graph, latent=["U", "M"])
    assert diagram == cb.CausalDiagram.parse("Y <- X <- Z; X <-> Y")
    assert diagram != cb.CausalDiagram.parse("Z -> X -> Y")
    graph.add_edge("Z", "Y")
    assert not diagram.graph.has_edge("Z", "Y")


def test_names_may_hold_spaces_and_punctuation():
    diagram = cb.CausalDiagram.parse('blood pressure -> follow-up, "a, b" -> follow-up')
    assert set(diagram.observed) == {"blood pressure", "follow-up", "a, b"}


@pytest.mark.parametrize(
    ("text", "latent", "message"),
    [
        ("A -> B -> C -> A", [], "cycle: A -> B -> C -> A"),
        ("A -> A", [], "cycle: A -> A"),
        ("A -> B, B => C", [], "character 11"),
        ("A ->", [], "its end"),
        ("hidden -> B", ["hiden"], "Did you mean 'hidden'"),
    ],
)
def test_a_bad_diagram_is_refused(text, latent, message):
    with pytest.raises(cb.ModelError, match=message):
        cb.CausalDiagram.parse(text, latent)


@given(st.lists(st.sampled_from(["A", "B", " ", "->", "<->", "<-", ",", "'", "-", "\n"])))
def test_any_text_gives_a_diagram_or_our_error(parts):
    try:
        assert cb.CausalDiagram.parse("".join(parts)).observed
    except cb.ModelError:
        return


DAGITTY = """dag {
bb="-3,-0.5,2,1.2"
"Age at entry" [adjusted,pos="-1.5,0.2"]
U [latent,pos="0,1"]
X [exposure,pos="-2.2,1.6"]
Y [outcome,pos="1.4,1.6"]
"Age at entry" -> { X Y }
U -> X
U -> Y [pos="0.1,0.2"]
Y <- X <- Z
Z <-> "Age at entry"
}"""
DOT = """/* the analyst's own */
strict digraph "trial 1" {
  rankdir=LR; graph [splines=true]; node [shape=box]
  subgraph cluster_hidden { node [observed=no]; U [label=<<b>frailty</b>>] }
  "Age at entry" -> X:n, "Age at entry" -> Y  // measured
  U -> {X; Y} [style=dashed]
  Y -> X [dir=back]; Z -> X
  { edge [dir=both]; Z -> "Age at entry" }
  Z -> Y [style=invis]
  X -> Y
}"""


@pytest.mark.parametrize("text", [DAGITTY, DOT])
def test_dot_and_dagitty_say_what_plain_text_does(text):
    plain = "Age at entry -> X, Age at entry -> Y, Z -> X -> Y, X <-> Y, Z <-> Age at entry"
    assert cb.CausalDiagram.parse(text) == cb.CausalDiagram.parse(plain)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dag { X -- Y }", "between 'X' and 'Y' has no definite direction"),
        ("dag { X @-> Y }", "no definite direction"),
        ("digraph { X -> Y [dir=none] }", "no definite direction"),
        ("mag { X -> Y }", "is a mag"),
        ("dag { S [selected] X -> S }", "selection is not modelled"),
        ("dag {\nX -> Y\nY -> }", "line 3, column 6"),
        ("dag " + "{" * 5000 + "X" + "}" * 5000, "nested 50 deep"),
    ],
    ids=range(7),
)
def test_what_is_not_a_causal_dag_is_refused(text, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.CausalDiagram.parse(text)
