"""One value in another notation is the same value, and nothing else is."""

from datetime import date, timedelta

import pytest
from hypothesis import given, strategies as st

from history_search.engine import matched_spans, parse
from history_search.engine.blocks import prepare_one
from history_search.engine.passages import find_matches
from history_search.engine.query.dates import NOTATIONS
from tests.helpers import compacted

# Notations of one value, each of which finds all the others; and texts that none of them finds.
SAME = [
    (
        "2026-03-14 | 2026/03/14 | 14.03.2026 | 14.3.2026 | 14.03.26 | 14/03/2026 | 3/14/2026 | 03/14/26 | March 14"
        " | Mar 14, 2026 | Mar. 14 | March 14th | 14 March 2026 | 14th of March | 14-Mar-2026 | 14/Mar/2026 | 14 марта"
        " | 14-го марта 2026 года | 14 мар. 2026 г. | 14 МАРТА 2026г",
        "2026-03-15 | 2026-04-14 | 2026-13-14 | 114.03.2026 | 10.14.03.7 | $14.03 | 14.03% | 14 markets"
        " | 3.14 | 14 мая",
    ),
    (
        "2027-06-09 | 9.6.2027 | 09.06.2027 | June 9, 2027 | June 09 2027 | 9 июня 2027",
        "2026-06-09 | 19.06.2027 | 06.09.2027",
    ),
    (
        "5 апреля | 05.04.2026 | 2026-04-05 | April 5 | Apr  5 | 05 апреля",
        "15.04.2026 | 04.05.2026 | 2026-05-04 | 5.04",
    ),
    ("1 мая | May 1st | 01.05.2026", "1 марта | 2026-05-11"),
    (
        "14:05 | 2:05 pm | 2:05PM | 02:05 p.m. | 14:05:00",
        "114:05 | 14:050 | 14:50 | 10:14:05 | 2:05 am | 14.05 | 14 05",
    ),
    ("9:30 | 09:30 | 9:30 am", "19:30 | 9:300 | 10:09:30 | 12:00+09:30"),
    ("15:00 | 3 pm | 3PM | 3:00 pm", "3 am | 13 pm | 3 people | 3:30 pm | 15:30"),
    ("00:15 | 0:15 | 12:15 am", "12:15 pm | 10:15"),
    (
        "+7 (900) 555-01-42 | +79005550142 | 8 900 555 01 42 | 89005550142 | 8(900)555-01-42 | 9005550142"
        " | 900 555-01-42",
        "+7 (901) 555-01-42 | 69005550142 | 890055501421 | 555-01-43 | 9 005 550 142 000",
    ),
    ("+12025550143 | +1 202 555 0143 | (202) 555-0143 | 202.555.0143 | 1-202-555-0143", "992025550143 | 203-555-0143"),
    ("+44 20 7946 0958 | 020 7946 0958 | +44 (0)20 7946 0958 | 0044 20 7946 0958", "+44 21 7946 0958"),
    ("+375 29 123-45-67 | +375291234567 | 291234567", "+375 33 123-45-67"),
    ("+49 30 123456 | 030 123456", "040 123456"),
    ("python3.11 | Python-3.11", "python3.12"),
    ("7.5 | 7,5", "7 of 5 | 17.5 | 7.55 | 7.5.1 | 1.7.5 | 75 | 7:5"),
    ("0.125 | 0,125", "10.125 | 0.1251"),
    ("1250.5 | 1 250,5 | 1,250.5 | 1250,5 | 1.250,5", "11250.5 | 1250.55"),
    ("512MB | 512 mb | 512-MB", "1512 | 5120"),
    ("7.5kg | 7,5kg | 7.5 kg", "17.5"),
    ("1500руб | 1 500 руб | 1500 руб", "15000"),
    ("gpt4o | GPT-4o | gpt_4o | GPT 4o", "4"),
    ("SU1234 | SU 1234 | su-1234", "12345"),
    ("A320 | A-320 | А320", "A3200"),
    ("1С | 1C", "11C | 1D"),
    ("М123ВС77 | M123BC77 | m123вc77", "M123BC777 | M124BC77"),
    ("счет | cчет | cчeт", "расчет"),
    ("password | pаssword | раssword", "passage"),
    ("C++ | С++", "C#"),
    ("отчет_2024.xlsx | oтчет_2024.xlsx | отчет_2024.хlsx", "отчет_2025.xlsx"),
    ("Київ | Киiв", "Кий"),
    (
        "https://wiki.example.com/start | http://wiki.example.com/start | wiki.example.com/start",
        "https://wiki.example.com/stop | https://example.org",
    ),
    ("example.com/a | https://www.example.com/a", "my-example.com/a"),
    ("example.org/wiki/Отпуск | example.org/wiki/%D0%9E%D1%82%D0%BF%D1%83%D1%81%D0%BA", "example.org/wiki/%D0%9E"),
    ("отпуск | %D0%9E%D1%82%D0%BF%D1%83%D1%81%D0%BA | %d0%be%d1%82%d0%bf%d1%83%d1%81%d0%ba", "%D0%9E"),
    ("8080 | 8080입니다 | 8080에서는 | 8080-го | 8080'de", "18080 | 80801 | 8080abcd | 8080x2"),
    ("config.yaml | config.yaml을 | config.yamlом | config.yaml-а | config.yaml's", "config.yamlx | config.yaml.bak"),
    ("10.0.0.7 | 10.0.0.7이에요", "10.0.0.70"),
    ("Docker | Dockerом | Docker'ом", "Doctor"),
    ("$49.90 | 49,9 | 49.9 USD | €49,90", "49.09 | 49.99 | 149.9 | 49 | v49.900 | 49,900"),
    ("1250.50 | 1 250,5 | 1,250.5", "1250.05"),
    ("$120.00 | 120 | 120,00 | 120.0", "120.01 | 1200 | 120,000"),
    ("2.5kg | 2.50kg | 2,50 kg", "2.05kg"),
    ("DE89370400440532013000 | DE89 3704 0044 0532 0130 00 | de89 3704 0044 0532 0130 00", "DE88370400440532013000"),
    ("NO9386011117947 | NO93 8601 1117 947", "NO93 8601 1117 9470"),
    ("ABCDE-1FGHI-JK2LM | ABCDE1FGHIJK2LM | ABCDE 1FGHI JK2LM", "ABCDE-1FGHI-JK3LM"),
    ("1Z999AA10123456784 | 1Z-999-AA1-01-2345-6784", "1Z999AA10123456785"),
    ("a4:5e:60:c2:19:0b | A4-5E-60-C2-19-0B | a45e.60c2.190b | A45E60C2190B", "a4:5e:60:c2:19:0c"),
    ("00:11:22:33:44:55 | 00-11-22-33-44-55 | 0011.2233.4455", "00:11:22:33:44:56"),
    ("aa:bb:cc:dd:ee:ff | AA-BB-CC-DD-EE-FF", "aa:bb:cc:dd:ee:fe"),
    (
        "550e8400-e29b-41d4-a716-446655440000 | 550E8400E29B41D4A716446655440000",
        "550e8400-e29b-41d4-a716-446655440001",
    ),
    ("9f2c41a | 9f2c41ab | 9F2C41AB77d02a35f68e1b7c90d4a2f6e83b5d1c", "9f2c41 | 9f2c41b"),
    ("H2O | H₂O", "H₂S"),
    ("м2 | м² | m2 | ㎡", "м³"),
    ("км2 | км²", "км³"),
    ("1/2 | ½", "¼ | 12"),
    ("1920x1080 | 1920×1080 | 1920 × 1080 | 1920 x 1080 | 1920Х1080", "1080×1920 | 1920×10800 | 1920 1080"),
    ("60x40x2.5 | 60×40×2,5", "60×40×25"),
    (r"src/app/main.py | src\app\main.py | src\\app\\main.py", r"src\lib\main.py"),
    (r"C:\new\table.csv | C:/new/table.csv", r"C:\new\able.csv"),
    (r"src/tests/run | src\tests\run", "src/tests/all"),
    (r"my_file.py | my\_file.py | my\_file\.py | _my_file.py_ | **my_file**.py", r"not\_my\_file.py | _my_file.py"),
    (r"Renée | Ren&eacute;e | Ren&#233;e | Ren\xe9e | Ren\xc3\xa9e | Ren\u00e9e | Ren\303\251e", "Remy"),
    ("ops@example.org | ops&#64;example.org | ops@\u200bexample\u2060.org | **ops**@example.org", "ops&example.org"),
    ("⚠ | ⚠️", "⚡"),
    ("👍 | 👍🏽", "👎"),
]
# query: (texts that hold it, texts that don't)
ONE_WAY = {
    "March 14": (
        ["2026-03-14T10:00", "20260314", "до 14.03", "on 3/14", "Mar 14 14:05:33", "log_2025-03-14.txt"],
        ["March 4"],
    ),
    "March 14, 2026": (["March 14"], ["March 14, 2025", "14 марта 2025", "14.03.2025"]),
    "May 2026": (["в мае 2026", "May 4, 2026", "2026-05-04", "04.05.2026", "in May"], ["May 4, 2025", "you may"]),
    "March 3-10": (["March 3-10", "3-10 марта", "2026-03-10"], ["March 11", "3-10"]),
    "1.10": (["1.10", "price: 1.1", "$1.1", "1,1"], ["1.1", "version 1.1", "версия 1.1"]),
    "1.1": (["1.1", "1.10 EUR"], ["1.10", "v1.10"]),
    "$4.50": (["4.5"], ["v4.5", "pkg==4.5"]),
    "18.20": (["came to 18.2", "Total 18.2"], ["Node 18.2", "version: 18.2"]),
    "2.0": (["2.0", "$2"], ["2", "2.01"]),
    "16GB": (["16.0 GB"], ["16.5 GB"]),
    "160x200": (["160×200см", "160*200"], ["160, 200"]),
    "1080": (["1920×1080"], ["108⁰"]),
    "0x10": (["0x10"], ["0 × 10"]),
    "GPUs": (["one GPU", "gpus"], ["GPT"]),
    "vms": (["the VM"], ["vmware"]),
    "DNS": (["dns"], ["DN"]),
    "policies": (["policy", "Policies"], ["police"]),
    "budget": (
        [
            r"b'a\nbudget'",
            r'"x\tbudget"',
            r"a\r\nbudget",
            r"a.txt\nbudget",
            r"a\nb c\nbudget",
            r"'\x1b[31mbudget'",
            r"'a\x00budget'",
        ],
        [r"'a\\nbudget'", r"C:\nbudget"],
    ),
    "tests": (
        [r"src\tests", r"'C:\tests'", r"'.\tests'", r"..\tests", r".git\tests", r"'src\tests\unit'", r"'src\\tests'"],
        [],
    ),
    "notes": ([r"docs\notes\new.txt"], []),
    r"docs\notes.txt": ([r"open('docs\notes.txt')", r'path = "docs\notes.txt"'], []),
    "test_a.py": ([r"['src\tests\test_a.py']", r"'a.py\ntest_a.py'", r"'saved as\ntest_a.py'"], []),
    "0.50": (["0.5"], ["v0.5", "0.05"]),
    "160х200см": (["160×200 см"], ["160×220 см"]),
    "u12345": ([r"home\u12345"], []),
    "x86": ([r"bin\x86"], []),
    ".env": ([r"C:\app\.env", r"the \.env"], []),
    "__init__.py": ([r"src\__init__.py", r"\_\_init\_\_.py", "__init__.py, __main__.py"], ["init.py"]),
    "config.yml": (
        ["_see config.yml_", "_config.yml is here_", "***config.yml***"],
        ["_config.yml", "a _config.yml _b"],
    ),
    "жук": ([r"'\xd0\xb6\xd1\x83\xd0\xba'", "&#1078;&#x443;&#1082;", "&zhcy;ук", "**ж**ук"], []),
    "🔥": ([r"'\U0001f525'", r"'\ud83d\udd25'", "&#128293;"], []),
    "512MB": (["*512* MB", "512 **MB**", "__512__ MB", "**512**MB", "**a**: **512** MB", "512&nbsp;MB"], []),
    "March 15": (["**March** 15", "March **15**", "15 **марта**"], []),
    "QX4471": (["QX**4471**", "QX-**4471**", "**QX**-4471"], []),
    "210": (["**2**1**0** 210"], ["2**10", "2**10 + x**n", "f(**a) 2**10", "2*10*3", "(2)**10", "2****10"]),
    "20260314": (["14 марта 2026", "20,260,314"], ["202603141"]),
    "14.03": (["14.03.2026", "14 марта", "14,03"], ["14.031"]),
    "10.11": (["v10.11"], ["10.11.12"]),
    "03/04/2026": (["March 4, 2026", "3 April 2026"], ["2026-03-05"]),
    "14:05": (["2026-02-01T14:05:33Z", "14:05:59.120", "[01/Feb/2026:14:05:33 +0000]", "13:00-14:05"], []),
    "14:05:33": (["2026-02-01T14:05:33.5Z", "2:05:33 PM"], ["14:05", "14:05:34"]),
    "+1 202 555 0188": (["(202) 555-0188"], ["+44 202 555 0188", "+442025550188", "+7 (202) 555-0188"]),
    "1250000000": (["1 250 000 000"], ["81250000000", "11250000000"]),
    "7.5": (["7,5%", "v7.5", "7.5kg"], ["1,7,5,2", "7,500"]),
    "v7.5": (["7.5"], ["7,5"]),
    "5": (["f(7,5)", "7,5\n8,6", "5кг"], ["ставка 7,5%", "7.5", "5,5 кг"]),
    "1500": (["1500рублей", "1500dollars", "포트1500", "1500,00 руб"], ["LH1500", "1500cafe", "15001"]),
    "1500рублей": (["1500 ₽", "1500рублей"], ["15000"]),
    "5GB": (["5 GB", "5gb"], ["2.5GB", "2,5 GB", "15 GB", "5 MB"]),
    "5m": (["5 m", "5m"], ["5 months"]),
    "10min": (["10 minutes"], ["110 min"]),
    "B12": (["В12", "B-12"], ["в 12 часов"]),
    "SU1234": (["SU 1234", "SU1234을"], ["SU 12345", "SU12345", "ASU1234"]),
    "example.org": (
        ["api.example.org", "https://a.b.example.org:8443/x", "ops@example.org", "*.example.org"],
        ["myexample.org", "my-example.org", "example.org.uk", "example.organic"],
    ),
    "пример.рф": (["www.пример.рф"], ["другой.рф"]),
    "www.example.com": (["example.com", "www.example.com"], ["api.example.com"]),
    "datasource.url": (["spring.datasource.url=x"], ["spring.mydatasource.url"]),
    "api.key": (["openai.api.key"], ["openapi.key"]),
    "gpt4.1": (["GPT 4.1", "gpt-4.1"], ["GPT 4.10", "GPT 4"]),
    "00:11:22:33:44:55": (["00:11:22:33:44:55"], ["00:11:22"]),
    "main.py:12:34": (["main.py:12:34"], ["12:34"]),
    "0.5": (["0,5"], ["10.0.0.5", "1.0.5"]),
    "report.pdf": (["/a/report.pdf"], ["old.report.pdf"]),
    "response.json": (["self.response.json()"], ["old.response.json"]),
    "example.org/a%20b.pdf": (["example.org/a%20b.pdf", "example.org/a b.pdf"], ["example.org/a"]),
    "leave": (["/wiki/annual%20leave", "annual%20leave.pdf"], ["%2leave"]),
    "2024": (["LIKE '%2024%'", "/report%202024.pdf"], ["/a%2024"]),
    "bot": (["bots", "bоt"], ["вот"]),
    "сор": (["сор"], ["copy", "cop"]),
    "--force": (
        ["push --force", "'--force'", "--force=yes"],
        ["force", "--force-with-lease", "brute--force", "-force"],
    ),
    "--dry-run": (["x --dry-run"], ["dry run"]),
    "-rf": (["rm -rf /"], ["rf", "x-rf", "--rf", "-rfv"]),
    "-j": (["make -j4", "make -j 4"], ["-jar", "j"]),
    "--all": (["npm outdated --all"], ["all", "--allow"]),
    "🚀": (["out🚀", "🚀🚀"], ["🔥"]),
    "🇩🇪": (["🇩🇪"], ["🇩🇰"]),
    "👩‍💻": (["👩🏽‍💻", "👩‍💻"], ["👩", "💻"]),
    "책을": (["책 두 권", "책이"], ["책상"]),
    r"\btoken\b": (["the token"], ["b"]),
    r"10\.0\.0\.5": (["10.0.0.5"], ["10 0 5"]),
    r"(?i)error\s+[0-9]{3}": (["Error 500"], ["i", "s", "9", "3"]),
    r"C:\data\build": ([r"C:\data\build"], ["ata uild"]),
    "ул.Садовая": (["ул. Садовая", "ул.Садовая"], ["Лесная"]),
    '"do not delete"': (["Do not delete.", "do not\n    delete"], ["do not", "undo not"]),
}


def split(notations):
    return notations.split(" | ")


def found_among(texts, query):
    result = compacted(*(f"x {text} y" for text in texts), max_results=40).search("c", query)
    return [texts[position - 1] for position in sorted(hit.position for hit in result.hits)]


@pytest.mark.parametrize(("same", "others"), SAME, ids=lambda value: ascii(value)[:24])
def test_each_notation_finds_all_the_others(same, others):
    found = {query: found_among(split(same) + split(others), query) for query in split(same)}
    assert {query: set(texts) ^ set(split(same)) for query, texts in found.items() if texts != split(same)} == {}


@pytest.mark.parametrize(("query", "texts"), ONE_WAY.items(), ids=lambda value: ascii(value)[:24])
def test_query_finds_exactly(query, texts):
    holders, others = texts
    assert found_among(holders + others, query) == holders


DATE_FORMATS = st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d.%m.%y", "%B %d, %Y", "%d %b %Y", "%Y/%m/%d"])


@given(st.dates(date(1970, 1, 1), date(2068, 1, 1)), DATE_FORMATS, DATE_FORMATS)
def test_any_day_is_found_in_any_notation_and_the_next_day_is_not(day, asked, written):
    term = parse(day.strftime(asked)).terms[0]
    found = [find_matches(prepare_one(one.strftime(written)), [term], 0) for one in (day, day + timedelta(days=1))]
    assert found[0] and not found[1]


@given(st.integers(0, 10**15), st.sampled_from(["", ",", " ", "'"]), st.sampled_from(["", ",", " ", ".", "'", "_"]))
def test_any_number_is_found_in_any_grouping(number, asked, written):
    text = f"{number:,}".replace(",", written)
    assert matched_spans(text, f"{number:,}".replace(",", asked))[0] == (0, len(text))


@pytest.mark.parametrize("example", [example for notations in NOTATIONS.values() for example in notations])
def test_each_example_of_the_table_is_read_as_one_value(example):
    assert matched_spans(f"x {example} y", example) == [(2, 2 + len(example))]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("512 MB", "512MB"),
        ("1 500 руб", "1500руб"),
        ("LH 0456", "LH0456"),
        ("A 320", "A320"),
        ("python 3.11", "python3.11"),
        ("2026-02-01T14:05:33+03:00", "1 февраля в 14:05:33"),
        ("9:00-18:00", "from 9 am to 6 pm"),
        ("--max-count=5", "--max-count 5"),
        ("IBAN DE89 3704 0044 0532 0130 00 EUR", "IBAN: DE89370400440532013000, in EUR"),
        ("🚀🔥", "🔥 and 🚀"),
        (r"\u0416ук \ud83d\ude80", "жук 🚀"),
        ("3월 API키 файл1копия", "3월 API키 файл1копия"),
    ],
)
def test_every_word_of_the_query_is_found(query, text):
    result = compacted(text).search("c", query)
    assert result.status == "found" and "Not in the earlier" not in result.text


PERIODS = {
    "2026-03-03 2026-03-10": "March 3-10, 2026 | с 3 по 10 марта 2026 года | 3–10 March 2026 | 3—10 марта 2026"
    " | between March 3 and March 10, 2026 | 2026-03-03..2026-03-10 | с 03.03.2026 по 10.03.2026"
    " | from March 3rd, 2026 to the 10th | 03/03/2026 - 03/10/2026 | между 3 и 10 марта 2026",
    "03-03 03-10": "between 3 and 10 March | Mar 3 through 10 | с 3-го по 10-е марта | the 3rd to the 10th of March",
    "2025-12-28 2026-01-03": "December 28 - January 3, 2026 | с 28 декабря 2025 г. по 3 января",
    "12-28 01-03": "Dec 28 to Jan 3",
    "2026-09-01 2026-09-30": "September 2026 | Sept. 2026 | в сентябре 2026 года | 2026-09 | 09.2026 | September, 2026",
    "05-01 05-31": "in May | in may | trip May | в мае | за май",
    "2026-01-01 2026-03-31": "from January to March 2026 | с января по март 2026",
    "03-14 03-14": "due March 14 | 14-Mar | March 14 to 5 pm | March 14 - 15:00 | 5 and 14 March",
    "2026-04-05 2026-04-05": "5 апреля 2026 года",
}
DAYS = [date(2025, 1, 1) + timedelta(days=number) for number in range(730)]


def days_named(query):
    periods = [period for term in parse(query).terms for period in term.days]
    return [day.isoformat() for day in DAYS if any(period.matches(day) for period in periods)]


@pytest.mark.parametrize(("ends", "query"), [(ends, one) for ends, many in PERIODS.items() for one in split(many)])
def test_the_days_that_a_query_names(ends, query):
    first, last = ends.split()
    written = [(day.isoformat(), day.isoformat()[-len(first) :]) for day in DAYS]
    inside = all if first <= last else any
    assert days_named(query) == [day for day, end in written if inside([first <= end, end <= last])]


def test_a_date_with_slashes_is_two_days():
    assert days_named("03/04/2026") == ["2026-03-04", "2026-04-03"]


@pytest.mark.parametrize(
    "query",
    split(
        "report-2026-03-14.pdf | 14.03 | 20260314 | 2026-02-30 | 10.0.0.5 | 3-10 | 2026-13 | from 3 to 10"
        " | May I ask | it may fail | Jan said | dec | april.csv | 00.03.2026"
    ),
)
def test_a_query_that_names_no_day(query):
    assert days_named(query) == []


@pytest.mark.parametrize(
    ("phrase", "holders", "others"),
    [
        ("sign in", ["Sign in,", "sign-in", "sign\n  in"], ["sign into", "sign. In", "design in", "in sign"]),
        ("всё и сразу", ["«Все и сразу»"], ["всё сразу", "всё и сразуже"]),
        ("Done. Next", ["done. next"], ["done"]),
        ("port 80", ["port: 80"], ["port 8080", "port 80.5"]),
        ("report.pdf", ["report.pdf"], ["old_report.pdf"]),
        ("cat", ["a cat"], ["cats"]),
    ],
)
def test_a_phrase_is_one_more_term_that_is_matched_exactly(phrase, holders, others):
    def holds(text):
        return f'"{phrase}"' not in compacted(text, "x").search("c", f'"{phrase}"').text

    assert parse("", [phrase]).terms[-1].label == f'"{phrase}"'
    assert list(filter(holds, holders + others)) == holders


def test_a_phrase_of_escapes_alone_is_no_term():
    assert [term.label for term in parse("kiwi", ["&amp;"]).terms] == ["kiwi"]


def test_a_phrase_does_not_run_from_one_message_into_the_next():
    assert '"sign in"' in compacted("please sign", "in time").search("c", '"sign in"').text


def test_a_link_is_quoted_as_it_was_written():
    link = "https://example.org/%D0%9E%D1%82%D0%BF%D1%83%D1%81%D0%BA"
    text = f"{link}?a=%20 filler " * 200 + f"{link}/kiwi%20fruit"
    assert f"{link}/kiwi%20fruit" in compacted(text).search("c", "kiwi").hits[0].snippet
    assert [text[start:stop] for start, stop in matched_spans(text, "kiwi fruit")] == ["kiwi", "fruit"]


NAMES = """Müller | Nuñez | van der Waals | de la Cruz | Erdoğan | in München | Wałęsa | El Niño | De La Cruz
| Van Der Berg | Ortega y Muñoz | van der waals | łukasz wałęsa | Ursula von der Leyen | Đặng Thị Hương | Иванов"""


@pytest.mark.parametrize("name", [name.strip() for name in NAMES.split("|")])
def test_one_foreign_name_does_not_change_how_the_other_words_are_read(name):
    assert len(compacted("We deployed on Friday", "A policy").search("c", f"deploying policies {name}").hits) == 2


def test_a_quote_spells_out_letters_and_keeps_code_as_it_was():
    code = r"""print('a\nb', "&amp;", **kw, n=2**10)"""
    assert compacted(rf"{code} '\u0416ук' caf&eacute;").search("c", "жук").hits[0].snippet == f"{code} 'Жук' café"


@given(st.lists(st.sampled_from([r"'\n", r"\_", r"\u0416", "&amp;", "**1**", "_a.b_", "/%20", "é", "\n", "x"])))
def test_a_match_is_placed_in_the_text_as_it_was_written(before):
    text = " ".join([*before, "kiwi", *before])
    assert [text[start:stop] for start, stop in matched_spans(text, "kiwi")] == ["kiwi"]
