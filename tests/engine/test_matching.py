"""What a query finds, and what it must not."""

import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from history_search.engine import alphabet, matched_spans, parse
from tests.helpers import compacted

# query: (texts that hold it, texts that don't)
WORDS = {
    "cat": (["Catalogue", "(cats)", "a_cat", "getCatName"], ["relocate", "bobcat", "CONCAT"]),
    "документа": (["ДОКУМЕНТЫ", "с документом"], ["недокументированный"]),
    "ёлка": (["елки", "Ёлок нет", "е\u0308лка"], ["белка"]),
    "заявка": (["пять заявок"], ["неявка"]),
    "заявок": (["одна заявка", "по заявке"], ["неявок"]),
    "день": (["два дня", "пять дней"], ["Днепр"]),
    "дня": (["добрый день"], ["деньги"]),
    "палец": (["пальцы"], ["пальто"]),
    "бойца": (["боец"], ["бок"]),
    "окно": (["пять окон", "в окне"], ["окончание"]),
    "письмо": (["нет писем"], ["писк"]),
    "копейка": (["пять копеек"], ["копия"]),
    "требовал": (["требуется"], ["треск"]),
    "люди": (["человек"], ["любой"]),
    "вошёл": (["войти"], ["выйти"]),
    "мой": (["мои\u0306", "мо\u0301й"], ["мост"]),
    "счет": (["ПолучитьСчетНаОплату"], ["расчет"]),
    "buy": (["bought", "buying"], ["bough"]),
    "John's": (["John said"], ["it's"]),
    "server": (["HTTPServer", "utf8Server", "/srv/server/x"], ["observer"]),
    "url": (["parseURL", "parseURLPath", "baseUrl"], ["curl", "CURL"]),
    "max_retry_count": (["self.max_retry_count", "maxRetryCount", "max-retry-count"], ["max count", "retry"]),
    "invoiceTotals": (["loadInvoiceTotals", "invoice_totals"], ["invoice"]),
    "café": (["cafe\u0301", "CAFÉ", "cafe"], ["decaf"]),
    "Straße": (["STRASSE"], ["Stress"]),
    "İstanbul": (["istanbul", "ISTANBUL", "I\u0307stanbul"], ["Ankara"]),
    "ırmak": (["IRMAK"], ["mak"]),
    "λόγος": (["ΛΟΓΟΣ", "λόγου"], ["διάλογος"]),
    "Việt": ([unicodedata.normalize("NFD", "việt"), "VIỆT"], ["viết"]),
    "كتاب": (["كِتَابٌ", "والكتاب", "كتـاب"], ["مكتب"]),
    "الْكِتَاب": (["كتاب"], ["مكتب"]),
    "שלום": (["שָׁלוֹם"], ["של"]),
    "किताब": (["यह किताबें हैं"], ["ताब", "हिताब"]),
    "ताब": (["ताब"], ["किताब"]),
    "회의는": (["회의를", unicodedata.normalize("NFD", "회의")], ["사회"]),
    "发票": (["请把发票寄到"], ["发，票", "发现"]),
    "猫": (["我的猫很好"], ["狗"]),
    "ガス": (["都市ガス代", "カ\u3099ス", "ｶﾞｽ"], ["カス"]),
    "ใบเสร็จ": (["ส่งใบเสร็จให้"], ["เสร็จแล้ว"]),
    "𠮷野": (["去𠮷野家"], ["吉野"]),
    "file": (["ﬁle", "ＦＩＬＥ", "fi\xadle", "😀file", "file™"], ["profile"]),
}
VALUES = {
    "报告.tar.gz": (["/out/报告.tar.gz"], ["报告.tar", "a.gz"]),
    "报告_v3.final.pdf": (["报告_v3.final.pdf"], ["报告_v3.final.pdf.bak"]),
    "10.0.0.5": (
        ["10.0.0.5:5432", "(10.0.0.5).", "10.0.0.5/24", "10.0.0.1-10.0.0.5", "是10.0.0.5吗"],
        ["10.0.0.50", "110.0.0.5", "10-0-0-5", "10.0.0.5.1", "1.10.0.0.5", "10 0 0 5"],
    ),
    "192.168.100.200": (["192.168.100.200"], ["192-168-100-200", "192168100200"]),
    "2.4.1": (["v2.4.1", "V2.4.1", "pkg-2.4.1.tar.gz", "==2.4.1"], ["2.4.10", "12.4.1", "dev2.4.1", "2.4.1.7"]),
    "v2.4.1": (["2.4.1"], ["2.4.11"]),
    "3.11": (["Python 3.11,", "3,11"], ["3.110", "3.11.7", "13.11"]),
    "report_v2.pdf": (
        ["/out/report_v2.pdf", "C:\\out\\REPORT_V2.PDF", "'report_v2.pdf'.", "report_v2.pdf:12"],
        ["report_v3.pdf", "old_report_v2.pdf", "old-report_v2.pdf", "report_v2.pdf.bak", "report_v2.pdfx"],
    ),
    "отчёт_2024.xlsx": (["см. Отчет_2024.xlsx"], ["отчет_2025.xlsx"]),
    "报告.pdf": (["见 报告.pdf"], ["a.pdf"]),
    "src/app/main.py": (["/srv/src/app/main.py"], ["src/lib/main.py"]),
    "https://example.com/a/b": (["see https://example.com/a/b."], ["example.org"]),
    ".env": (["cat /app/.env"], ["environment"]),
    "ops@example.com": (["<OPS@example.com>"], ["devops@example.com", "dev.ops@example.com", "ops@example.com.au"]),
    "models.CharField": (["django.db.models.CharField("], ["models.CharFields"]),
    "C++": (["c++17", "C++,"], ["C#", "C", "abc++"]),
    "C#": (["in C#."], ["C++", "C"]),
    "C": (["plan C"], ["cat"]),
    "417": (["#417", "417.", "$417.00", "417kg", "QX-417", "1,2,417,9"], ["4170", "1417", "417.5", "1.417", "a 1,417"]),
    "2023": (["in 2023", "2023-05-20", "2,023"], ["20230", "20 23"]),
    "1250000": (
        ["1 250 000", "1,250,000.00", "1.250.000", "1\xa0250\xa0000 ₽", "1'250'000", "1_250_000", "12,50,000"],
        ["12500.00", "21 250 000", "1 250 000 000", "12500001", "1, 250, 000"],
    ),
    "1 250 000": (["1250000", "1,250,000"], ["250", "1"]),
    "1,250.50": (["1250.50", "1 250,50"], ["1250.55", "1250"]),
    "84.20": (["$84.20"], ["184.20", "84.201", "84 20"]),
    "+7 (900) 555-01-42": (["79005550142", "+7 900 555 0142", "7(900)555-0142"], ["79005550143", "42"]),
    "9005550142": (["+7 (900) 555-01-42", "900.555.0142"], ["90055501421"]),
    "555-0142": (["555 01 42", "5550142"], ["555-0143"]),
    "٤١٧": (["417"], ["4170"]),
    "2024-05-20": (["2024-05-20T10:00", "on 2024-05-20."], ["2024-05-21", "2024"]),
    "02:30": (["at 02:30"], ["02:31", "30"]),
    "QX-4471": (["qx-4471", "QX4471", "QX‑4471"], ["QX-44710", "QX-4472", "4471"]),
    "mia_li_3668": (['"mia_li_3668"'], ["mia_li_36689", "mia"]),
    "9f2c41a": (["9F2C41AB77"], ["a9f2c41a"]),
    "1234567": (["1234567abc90"], ["12345678", "1234567890"]),
}


@pytest.mark.parametrize(("query", "texts"), {**WORDS, **VALUES}.items(), ids=lambda value: ascii(value)[:24])
def test_query_finds_exactly(query, texts):
    holders, others = texts
    result = compacted(*holders, *others, max_results=20).search("c", query)
    assert sorted([*holders, *others][hit.position - 1] for hit in result.hits) == sorted(holders)


@pytest.mark.parametrize(
    ("query", "text", "missing"),
    [
        ("8080 9090", "port 9090", "8080"),
        ("1914-1918", "it ended in 1918", "1914"),
        ("2024-05-20 14", "gate 14", "2024-05-20"),
        ("/srv/out/plum.csv", "saved plum.csv", "/srv/out/plum.csv"),
        ("10.0.0.5:5432", "host 10.0.0.5", "10.0.0.5:5432"),
        ("AB12 CD34 EF56", "code CD34", "AB12 CD34 EF56"),
        ("12,34,56", "take 34", "12"),
    ],
)
def test_pieces_stand_in_for_a_value_that_is_absent(query, text, missing):
    result = compacted(text).search("c", query)
    assert result.status == "found"
    assert missing in result.text.splitlines()[2]


def test_a_sentence_of_an_unspaced_script_finds_its_words():
    assert [
        hit.position for hit in compacted("今天天气很好", "请把发票寄到仓库").search("c", "发票寄到哪里了").hits
    ] == [2]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("what is the port", ["port"]),
        ("Как называется наш сервер?", ["называется", "сервер"]),
        ("to be or not", ["to", "be", "or", "not"]),
        ("the US office", ["US", "office"]),
        ("die hard", ["die", "hard"]),
        ("Wo ist die Rechnung", ["Rechnung"]),
        ("plans plan", ["plans"]),
        ("до 5-го мая", ["5-го мая"]),
        ("a*b OR (c^d) [x]{2} \\", ["b", "c", "d", "x", "2"]),
    ],
)
def test_the_words_that_count(query, words):
    assert [term.label for term in parse(query).terms] == words


def test_spans_are_in_the_original_text():
    text = "İİ ß 请把发票 e\u0301e\u0301 Straße 😀 отчёты"
    assert [text[a:b] for a, b in matched_spans(text, "发票 strasse отчет")] == ["发票", "Straße", "отчёты"]


ODD = st.text(
    st.characters() | st.sampled_from("aAя1 .-_/@:+#,()'%*&;×²nx\\🚀\u200d\0\ud83d\u0301\u0306\u3099发ก"), max_size=30
)


@given(ODD, ODD)
def test_no_query_or_text_raises(query, text):
    assert compacted(text, query + text).search("c", query).status != "unavailable"


@given(ODD)
def test_canonical_spellings_are_prepared_alike(text):
    one, other = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert alphabet.bare(one).split() == alphabet.bare(other).split()


def test_the_manuals_examples_are_true():
    page = (Path(__file__).parents[2] / "docs/matching.md").read_text("utf-8")
    tables = re.findall(r"\| Query \| (Finds|Offers) \|.*\n.*\n((?:\|.*\n)+)", page)
    assert [kind for kind, _ in tables] == ["Finds", "Finds", "Finds", "Offers"]
    for kind, table in tables:
        for row in table.splitlines():
            (query,), shown, missed = (re.findall("`(.*?)`", cell) for cell in row.split("|")[1:4])
            results = {text: compacted(text).search("c", query) for text in shown + missed}
            if kind == "Finds":
                assert [text for text, result in results.items() if result.hits] == shown, query
            else:
                assert [text for text, result in results.items() if f"→ {text}" in result.text] == shown, query
                assert not any(result.hits for result in results.values()), query
