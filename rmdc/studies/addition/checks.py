"""What `rmdc audit` checks of this study."""

from collections.abc import Iterator

from rmdc.data_gen import addition
from rmdc.invariants import cases


def addition_splits() -> Iterator[str]:
    """No sum is in two splits."""
    drawn = {split: addition.operands([0], split, 500, 2, 2) for split in addition.SPLITS}
    yield from cases.overlaps(
        {split: pairs.sum(1) @ [1, 10, 100] for split, pairs in drawn.items()}
    )


def sums_as_tokens() -> Iterator[str]:
    """An addition problem's tokens spell a true sum."""
    pairs = addition.operands([0], "test", 64, 1, 20, chain_share=0.5)
    for (a, b), tokens in zip(pairs, addition.in_a_line(pairs).tokens, strict=True):
        a, b = (int("".join(map(str, digits[::-1]))) for digits in (a, b))
        written = "".join("0123456789+= "[token - 1] for token in tokens).strip()
        if written != f"{a}+{b}={str(a + b)[::-1]}":
            yield f"{a} + {b} is written {written}"


CHECKS = (addition_splits, sums_as_tokens)
