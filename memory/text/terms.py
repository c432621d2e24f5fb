"""Extracts the terms used for indexing and searching.

Latin-script words produce Snowball stems. Chinese text produces its words and all character bigrams, because a
segmenter can split the same phrase differently in a question and in its answer.
"""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from memory.text.scripts import WIDE, WIDE_RUN, is_chinese, normalise_text

_STOP_WORDS = frozenset(
    """a about after again all also am an and any are aren't as at be because been before being both but by can
    can't could did didn't do does doesn't doing don't during each for from had has have haven't having he her
    here hers herself him himself his how i i'd i'll i'm i've if in into is isn't it its itself just let me more
    most my myself no nor not of off on once only or other our ours out over own same she should so some such
    than that the their theirs them then there these they they're this those through to too under until up very
    was wasn't we we'll we're we've were what when where which while who whom whose why will with won't would
    you you'd you'll you're you've your yours yourself today tomorrow yesterday
    我们 你们 他们 她们 它们 自己 什么 怎么 怎样 怎么样 为什么 哪里 哪儿 哪些 哪个 哪种 多少 如何 时候 这个 那个
    这些 那些 这样 那样 这么 那么 一个 一些 一下 就是 还是 但是 可是 因为 所以 如果 而且 然后 或者 以及 已经
    可以 可能 是否 没有 不是 有些 有点 非常 真的 关于 对于 的话 是不是 有没有 能不能 今天 明天 昨天 来着""".split()
)
_STOP_CHARACTERS = frozenset(
    "的了吗呢吧啊呀嘛哦啦着我你您他她它们是在和与及或就都也还又很太这那哪有个把被给对从到不么什谁之而但会要能"
)
# The stemmer does not map irregular forms, such as "bought", to their base form ("buy").
_IRREGULAR_FORMS = {
    form: base
    for base, *forms in (
        entry.split("/")
        for entry in """
        go/went/gone/goes get/got/gotten make/made take/took/taken buy/bought see/saw/seen meet/met win/won
        run/ran eat/ate/eaten give/gave/given find/found feel/felt think/thought bring/brought teach/taught
        catch/caught write/wrote/written draw/drew/drawn drive/drove/driven fly/flew/flown swim/swam
        sing/sang/sung speak/spoke/spoken begin/began/begun break/broke/broken choose/chose/chosen come/came
        become/became build/built keep/kept know/knew/known lose/lost pay/paid say/said sell/sold send/sent
        spend/spent tell/told wear/wore/worn grow/grew/grown hear/heard hold/held hide/hid/hidden
        ride/rode/ridden sleep/slept drink/drank throw/threw/thrown lend/lent learn/learnt steal/stole/stolen
        forget/forgot/forgotten child/children/kid/kids woman/women man/men tooth/teeth foot/feet wife/wives
        mother/mom/mum father/dad favorite/favourite/fav/fave color/colour""".split()
    )
    for form in forms
}
_WORD = re.compile(rf"([{WIDE}]+)|((?:[^\W_{WIDE}]|[\u0900-\u0dff])+(?:['\-_./][^\W_{WIDE}]+)*)")
_CAPITALISED = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
_JOINER = re.compile(r"[\-_./]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_MAX_WORD_LENGTH = 64

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


@lru_cache(maxsize=50_000)
def _stem_latin_word(word: str) -> tuple[str, ...]:
    parts = _JOINER.split(_ACCENTS.sub("", unicodedata.normalize("NFD", word)))
    parts = [part.removesuffix("'s") for part in parts]
    base_forms = [_IRREGULAR_FORMS.get(part, part) for part in parts if part not in _STOP_WORDS]
    # The concatenated form lets "zx4471" match "ZX-4471", and "email" match "e-mail".
    concatenated = ["".join(parts)] if len(parts) > 1 else []
    with _stemmer_lock:
        return tuple(_stemmer.stemWords(base_forms + concatenated))


def extract_chinese_words(text: str) -> list[str]:
    """Returns the Chinese words of `text`, excluding stop words."""
    if not is_chinese(text):
        return []
    import rjieba  # Imported lazily: it loads a dictionary that is only needed for Chinese text.

    words = (word for run in WIDE_RUN.findall(text) for word in rjieba.cut(run))
    return [word for word in words if word not in _STOP_WORDS and word not in _STOP_CHARACTERS]


def _extract_chinese_terms(run: str) -> list[str]:
    words = extract_chinese_words(run)
    bigrams = [run[start : start + 2] for start in range(len(run) - 1)]
    bigrams = [bigram for bigram in bigrams if bigram not in _STOP_WORDS and not _STOP_CHARACTERS.intersection(bigram)]
    bigram_set = set(bigrams)
    return bigrams + [word for word in words if word not in bigram_set]


def extract_terms(text: str) -> list[str]:
    """Returns the terms of `text`, including duplicates."""
    terms: list[str] = []
    for chinese, latin in _WORD.findall(normalise_text(text)):
        terms += _extract_chinese_terms(chinese) if chinese else _stem_latin_word(latin[:_MAX_WORD_LENGTH])
    return terms


def extract_chinese_names(text: str, kinds: tuple[str, ...] = ("nr", "ns", "nt", "nz")) -> list[str]:
    """Returns the words tagged as names of people (nr), places (ns), organisations (nt) or other entities (nz)."""
    if not is_chinese(text):
        return []
    import rjieba

    return [word for word, tag in rjieba.tag(text) if tag.startswith(kinds) and len(word) > 1]


def extract_name_terms(text: str) -> set[str]:
    """Returns the terms of Chinese personal names and of capitalised English words."""
    return set(extract_terms(" ".join(_CAPITALISED.findall(text) + extract_chinese_names(text, ("nr",)))))


def is_grounded_in(text: str, source: str) -> bool:
    """Returns whether `source` contains every number in `text` and at least half of its terms."""
    text_terms = set(extract_terms(text))
    missing_terms = text_terms - set(extract_terms(source))
    return len(missing_terms) * 2 <= len(text_terms) > 0 and not any(term.isdigit() for term in missing_terms)
