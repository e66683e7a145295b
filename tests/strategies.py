"""Hypothesis strategies that several test modules share."""

from hypothesis import strategies as st

IRREGULAR = ["😀", "👩‍👩‍👧", "🇫🇷", "Café", "e\u0301", "東京", "مرحبا", "नमस्ते", "“", "’s", "#Tag", "@a_b", "[SEP]", "\n"]
IRREGULAR += [
    "https://t.co/x?y=1",
    "   ",
    "\u200b",
    "\ud83d",
    "ﬁ",
    "´",
    "\x00",
    "x" * 90,
    "paris",
    "İ",
    "\ufffd",
    "\xa0",
]
IRREGULAR += ["&amp;", "&#8217;", "\u00ad", "กล้อง"]
texts = st.lists(st.sampled_from(IRREGULAR) | st.text(max_size=6), max_size=40).map("".join)
