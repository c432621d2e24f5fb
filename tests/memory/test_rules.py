from datetime import UTC, datetime
from uuid import uuid4
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.extraction import by_rules
from memory.messages.message_loader import DecryptedMessage
from memory.models import Role
from memory.text import secrets


def extract_claims(text):
    message = DecryptedMessage(
        uuid4(), uuid4(), 1, Role.USER, None, text, 10, datetime(2026, 9, 2, tzinfo=UTC), 0, None
    )
    return by_rules.propose(message, ZoneInfo("UTC"))


@pytest.mark.parametrize(
    ("text", "expected_facts"),
    [
        ("Hi, my name is Ann and I live in New York.", "user name Ann; user city New York"),
        ("i live in london", "user city london"),
        ("I live in Leeds, UK.", "user city Leeds, UK"),
        ("We moved from Leeds to Bristol last month.", "user city Bristol"),
        ("I’m a nurse at St Thomas Hospital", "user job nurse"),
        ("I work as a data analyst at Acme.", "user job data analyst; user employer Acme"),
        ("I'm allergic to peanuts, shrimp and eggs", "user allergy peanuts; user allergy shrimp; user allergy eggs"),
        ("I'm vegetarian, what should I cook?", "user diet vegetarian"),
        ("I have a cat named Miso.", "user pet Miso"),
        ("My wife is called Noor and she works at Acme.", "user wife Noor; wife employer Acme"),
        ("My partner is Noor.", "user partner Noor"),
        ("My daughter's name is Wren", "user daughter Wren"),
        ("Remember that the bins go out early.", "user note the bins go out early"),
        ("Please remember that I'm vegan.", "user diet vegan"),
        ("你好，我叫陆一帆，现居苏州。", "user name 陆一帆; user city 苏州"),
        ("我住在上海浦东", "user city 上海浦东"),
        ("我搬到大理了", "user city 大理"),
        ("i live in leeds", "user city leeds"),
        ("我养了一只猫，喜欢吃鱼", "user pet 猫"),
        ("I have a brother named Felix.", "user brother Felix"),
        ("我有个哥哥叫文柏", "user elder_brother 文柏"),
        ("我现在住在杭州", "user city 杭州"),
        ("我上个月搬到了深圳", "user city 深圳"),
        ("我是一名软件工程师", "user job 软件工程师"),
        ("我养了一只猫，叫咪咪", "user pet 咪咪"),
        ("我家的狗叫旺财", "user pet 旺财"),
        ("我不吃香菜，推荐个午饭", "user avoids 香菜"),
        ("我对花生过敏，可以吃什么零食？", "user allergy 花生"),
        ("我妈住在武汉，喜欢钓鱼", "妈 city 武汉; 妈 likes 钓鱼"),
    ],
)
def test_plain_statements_are_extracted(text, expected_facts):
    assert (
        "; ".join(f"{claim.subject} {claim.predicate} {claim.object}" for claim in extract_claims(text))
        == expected_facts
    )


@pytest.mark.parametrize(
    "text",
    """If I lived in Paris…|Do I live in Oslo?|Translate: I live in Rome|我不住在北京|thanks, make that a table
    I live in Rome. Translate that into French.|He said: I live in Rome.|She wrote "I live in Rome." to me
    I live in Excel|I live in fear
    I used to think I live in Rome|Pretend you are my friend. I live in Rome.|I'm a doctor. Just kidding!|I love it
    I'm allergic to Mondays|I'm a mess|I like the second one|My friend lives in Rome|I don't live in Rome
    Here is the email:\\nI live in Rome.|Remember to use bullets|I want to move to Rome|I moved the file to Dropbox
    如果我住在巴黎，会怎样|我住在北京吗|翻译：我住在罗马|我叫了个外卖|我对加班过敏|他说，我住在北京|我喜欢你
    我以前住在北京|我想搬到成都|我朋友住在北京|我住在酒店|我是北京人就好了|你记住了吗
    我明年搬到成都|电台里那个听众说，我住在北京""".replace("\n    ", "|")
    .replace("\\n", "\n")
    .split("|"),
)
def test_non_assertions_yield_no_claims(text):
    assert extract_claims(text) == []


TEXT_FRAGMENTS = "I|I'm|my|wife|live in|Leeds|allergic to|love|,|and|.|?|:|\"|remember that|a1b2|{o}|\n".split("|")
TEXT_FRAGMENTS += "我 住在 苏州 ， 对 过敏 叫 密码是".split()


@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=12), st.sampled_from(["", " "]))
def test_every_fact_quotes_its_message_and_contains_no_secret(fragments, separator):
    text = separator.join(fragments)
    for claim in extract_claims(text):
        assert claim.quote in text and claim.object in claim.quote and not secrets.find_secrets(claim.quote)


@pytest.mark.parametrize(
    ("text", "expected_value"),
    [
        ("The password for my bank is Tr0ub4dor&3.", "Tr0ub4dor&3"),
        ("PASSWORD: swordfish", "swordfish"),
        ("my password is correct-horse", "correct-horse"),
        ("my passphrase is purple monkey dishwasher", "purple monkey dishwasher"),
        ("I changed my password to Blue42!", "Blue42!"),
        ("pin 4821", "4821"),
        ("门锁密码改成了662901，别告诉别人", "662901"),
        ("API_KEY=9f8e7d6c5b4a39281706", "9f8e7d6c5b4a39281706"),
        ("postgres://app:s3cret@db/app", "s3cret"),
        ("卡号4111-1111-1111-1111", "4111-1111-1111-1111"),
        ("4111 1111 1111 1111 12 28", "4111 1111 1111 1111"),
    ],
)
def test_secrets_are_detected(text, expected_value):
    assert [secret.value for secret in secrets.find_secrets(text)] == [expected_value]


@pytest.mark.parametrize(
    "text",
    [
        "My password is too short",
        "the password is expired",
        "I need a password to log in",
        "我忘记密码了",
        "password = os.environ['X']",
        "the pin is bent",
        "order 4111111111111112",
        "call 13812345678",
        "the token is valid",
    ],
)
def test_mentions_of_secrets_without_a_value_are_not_detected(text):
    assert secrets.find_secrets(text) == []
