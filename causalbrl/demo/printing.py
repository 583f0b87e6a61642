"""Answers as a table of plain text."""

from collections.abc import Mapping

from causalbrl.causal.answer import Answer


def print_answers(heading: str, answers: Mapping[str, Answer]) -> None:
    print(f"{heading:39}{'bounds':21}95% interval")
    for name, answer in answers.items():
        low, high = answer.confidence_interval()
        ends = f"[{answer.lower:.4f}, {answer.upper:.4f}]"
        print(f"  {name:37}{ends:21}[{low:.3f}, {high:.3f}]")
