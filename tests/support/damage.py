"""Ways in which stored and sent bytes go wrong."""

from hypothesis import strategies as st


@st.composite
def damaged(draw, data):
    """`data` cut, altered, or with a piece repeated, dropped or moved."""
    one, other = sorted(draw(st.integers(0, len(data) - 1)) for _ in range(2))
    kind = draw(st.sampled_from(["cut", "flip", "overwrite", "repeat", "drop", "move"]))
    if kind == "flip":
        return data[:other] + bytes([data[other] ^ 1 << draw(st.integers(0, 7))]) + data[other + 1 :]
    if kind == "overwrite":
        noise = draw(st.binary(min_size=1, max_size=16))
        return data[:other] + noise + data[other + len(noise) :]
    return {
        "cut": data[:other],
        "repeat": data[:other] + data[one:],
        "drop": data[:one] + data[other:],
        "move": data[:one] + data[other:] + data[one:other],
    }[kind]
