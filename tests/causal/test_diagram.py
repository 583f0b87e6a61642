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
