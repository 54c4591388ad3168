"""A near spelling is offered, in its own spelling, and is never a hit."""

import subprocess
import sys

import pytest

from history_search import HistorySearch, Message, ToolCall, ToolResult
from history_search.engine import blocks, near, prepare, vocabulary
from tests.helpers import compacted


class Texts:
    def __init__(self, *texts):
        self._texts = texts

    def blocks(self):
        return prepare((position, (text, False, ("user", None, (), None))) for position, text in enumerate(self._texts))

    def texts(self, positions):
        return {position: self._texts[position] for position in positions}

    def vocabulary(self):
        return ()

    def keep_vocabulary(self, vocabulary):
        pass


def offered(word, *texts):
    return near.suggest(Texts(*texts), [word], word).get(word, [])


def pairs(listing):
    return [tuple(pair.strip().split(" ~ ")) for pair in listing.split("|")]


BOTH_WAYS = pairs(
    """kuberntes ~ Kubernetes | recieve ~ receive | pasword ~ Password | prot ~ port | acommodaton ~ accommodation |
    расчитать ~ рассчитать | реквизиты ~ реквезитов | кеш ~ кэш | офлайн ~ оффлайн | сервер ~ сревер |
    ljujdjh ~ Договор | ljujdjhf ~ договор | gfhjkm ~ пароль | вщслук ~ Docker | hf,jnf ~ работа | gkfnt; ~ платеж |
    постгрес ~ Postgres | постгресе ~ Postgres | Смирнов ~ Smirnov | Смирнову ~ Smirnov | редис ~ Redis |
    докер ~ Docker | питон ~ Python | гитхаб ~ GitHub | джира ~ Jira | Юлия ~ Yulia | Алексей ~ Alexey |
    Щербаков ~ Shcherbakov |
    зум ~ Zoom | эксель ~ Excel | гугл ~ Google | кубернетес ~ Kubernetes | Москва ~ Moskva | Αθήνα ~ Athina |
    Duesseldorf ~ Düsseldorf | Mueller ~ Müller | Koeln ~ Köln | colour ~ color | Київ ~ Києві | картка ~ картці |
    компанією ~ компанія | faktura ~ fakturę | wifi ~ Wi-Fi | вебхук ~ веб-хук | nodejs ~ Node.js | PhD ~ Ph.D |
    Katherine ~ Catherine | Kathy ~ Cathy | страховка ~ автостраховку | платежи ~ автоплатеж |
    Rechnung ~ Stromrechnung | reprot_v2.pdf ~ report_v2.pdf | config.yml ~ config.yaml"""
)
ONE_WAY = pairs(
    """healthcheck ~ health check | healthcheck ~ Health Checks | cicd ~ CI/CD | obrien ~ O'Brien | usa ~ U.S.A |
    bouncer ~ pgbouncer | mail ~ email | 비밀번호 ~ 와이파이비밀번호 | 번호 ~ 비밀번호 | 0456 ~ LH0456 | 3.12 ~ 3.12.4 |
    v3.12 ~ 3.12.4 | 3.12 ~ python3.12 | .env ~ .env.local | cart.test ~ cart.test.ts | src/cart.test ~ cart.test.ts |
    report_v2.pdf ~ old_report_v2.pdf | --force ~ --force-with-lease | CTO ~ СТО"""
)
NOT_NEAR = pairs(
    """4172 ~ 4171 | 417 ~ 4170 | 417 ~ 417.5 | 417 ~ ab417cd9 | 10.0.0.5 ~ 10.0.0.6 | 10.0.0.5 ~ 10.0.0.50 |
    0.5 ~ 10.0.0.5 | 3.12 ~ 3.120 | 3.12 ~ 13.12.1 | report_v2.pdf ~ report_v3.pdf | SU1234 ~ SU1235 | 512MB ~ 512GB |
    sha256 ~ sha512 | 2026-03-14 ~ 2026-03-15 | cat ~ car | cat ~ relocate | port ~ sort | giraffe ~ garage |
    speech ~ spill | received ~ reset | пароль ~ король | invoice ~ involve | 发票 ~ 发现 |
    singer ~ finger | дочка ~ бочка | lighter ~ fighter | шутка ~ сутка | rain ~ train | brother ~ other |
    Pablo ~ 2pablo | MB ~ 512MB"""
)


@pytest.mark.parametrize(("word", "held"), BOTH_WAYS + [pair[::-1] for pair in BOTH_WAYS] + ONE_WAY)
def test_a_near_word_is_offered_in_its_own_spelling(word, held):
    assert offered(word, "Lunch is at noon", f"é 发 ({held}), обед") == [held.rstrip(";")]


@pytest.mark.parametrize(("word", "held"), NOT_NEAR)
def test_another_word_or_number_is_not(word, held):
    assert offered(word, held) == []


def test_the_nearest_three_are_offered():
    assert offered("servce", "serve services servo", "SERVICE service serves") == ["serve", "SERVICE", "serves"]


def test_a_word_in_the_other_layout_may_hold_punctuation():
    result = compacted("Работа сдана").search("c", "hf,jnf")
    assert result.status == "no_match" and "Работа" in result.text


def test_a_word_of_a_json_result_is_offered_as_it_reads():
    search = compacted(("tool", [ToolResult("lookup", '{"city":"D\\u00fcsseldorf"}')]))
    assert "Düsseldorf" in search.search("c", "Duesseldorf").text


def test_nothing_outside_the_scope_is_offered_from_the_cache(store):
    search = compacted("hello", "Kubernetes", "bye", store=store)

    def is_offered(**options):
        return "Kubernetes" in search.search("c", "kuberntes", **options).text

    assert is_offered()
    store.append("c", [Message("2b", "user", "another branch")], parent_id="1")
    store.compact("c", "2b")
    assert not is_offered()
    assert is_offered(head_id="3")
    store.forget_message("c", "2")
    assert not is_offered(head_id="3")


def test_a_word_that_came_back_into_view_is_not_offered():
    search = HistorySearch("memory:")
    chat = [
        Message("1", "user", "hello"),
        Message("2", "assistant", [ToolCall("ls", {"path": "Kubernetes"})]),
        Message("3", "user", "bye"),
    ]
    assert "Kubernetes" in search.track("c", chat, sent=chat[2:])("kuberntes")
    assert "Kubernetes" not in search.track("c", chat, sent=chat[1:])("kuberntes")


def test_the_vocabulary_is_read_once_and_gives_the_same_words_at_any_size_of_cache(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    texts = [f"{word} " + "pad " * 40 for word in "alpha Kubernetes kubernets health check health-check".split() * 3]
    searches = [compacted(*texts, cache_bytes=size) for size in (0, 4_000, 10**7)]
    replies = {search.search("c", "kuberntes healthcheck").text for search in searches * 2}
    assert len(replies) == 1 and "Kubernetes / kubernets" in min(replies)
    monkeypatch.delattr(vocabulary._Reader, "new_words")
    assert "alpha" in searches[-1].search("c", "alpah").text


def test_the_libraries_are_loaded_only_when_a_word_is_missing():
    code = """
import sys
from tests.helpers import compacted
for query in ("otter", "ottre"):
    compacted("otter").search("c", query)
    print(sorted({"anyascii", "rapidfuzz"} & sys.modules.keys()))
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["[]", "['anyascii', 'rapidfuzz']"]
