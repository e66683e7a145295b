import pytest

from mabsa_tf.preprocessing.term_matching import TermMatcher


@pytest.mark.parametrize(
    ("text", "term", "expected"),
    [
        ("I hate pineapple on pizza", "Apple", []),
        ("This metal chair", "Meta", []),
        ("I cannot afford it #afford #pineapple", "Ford", []),
        ("see https://nike.com/nike", "Nike", []),
        ("NIKE, nike's Nikes Nike™", "Nike", ["NIKE", "nike", "Nike"]),
        ("Coca Cola, coca–cola, #CocaCola", "Coca-Cola", ["Coca Cola", "coca–cola", "CocaCola"]),
        ("McDonald’s or McDonald ' s", "McDonald's", ["McDonald’s", "McDonald ' s"]),
        ("H&amp;M and H & M", "H&M", ["H&amp;M", "H & M"]),
        ("H&M", "H&amp;M", ["H&M"]),
        ("#GoLakers @lakers_fan #Lakers2024 #NBALakers", "Lakers", ["Lakers", "lakers", "Lakers", "Lakers"]),
        ("Nestle\u0301 𝐍𝐞𝐬𝐭𝐥𝐞", "Nestlé", ["Nestle\u0301", "𝐍𝐞𝐬𝐭𝐥𝐞"]),
        ("paid 100", "0", []),
        ("C++ is no C", "C++", ["C++"]),
        ("我爱苹果手机", "苹果", ["苹果"]),
        ("anything", " - ", []),
    ],
)
def test_mentions(text, term, expected):
    assert [text[start:end] for start, end in TermMatcher(text).find_mentions(term)] == expected
