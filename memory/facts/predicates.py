"""The known predicates: their English and Chinese names, and their cardinality."""

import re
from dataclasses import dataclass

from memory.text.scripts import normalise_text


@dataclass(frozen=True)
class Predicate:
    name: str
    # True: a new value replaces the old. False: values accumulate. None: they accumulate unless the
    # speaker says that something changed.
    is_single_valued: bool | None
    # Sentence templates, with `{s}` for the subject and `{o}` for the object.
    english_template: str
    chinese_template: str
    synonyms: str = ""
    # Predicates of one group contradict each other about the same object.
    group: str = ""
    # Omitting such a fact can cause harm, so it is included in every prompt.
    is_safety_critical: bool = False


def _build_family_predicate(name: str, chinese: str, synonyms: str = "", *, single: bool = False) -> Predicate:
    return Predicate(
        name, single, f"{{s}}'s {name.replace('_', ' ')} is {{o}}", f"{{s}}的{chinese}叫{{o}}", f"{chinese} {synonyms}"
    )


FAMILY_PREDICATES = [
    _build_family_predicate("wife", "妻子", "老婆 太太 媳妇", single=True),
    _build_family_predicate("husband", "丈夫", "老公", single=True),
    _build_family_predicate("partner", "伴侣", "spouse married_to 配偶 爱人", single=True),
    _build_family_predicate("girlfriend", "女朋友", "女友", single=True),
    _build_family_predicate("boyfriend", "男朋友", "男友", single=True),
    _build_family_predicate("mother", "妈妈", "mum mom mommy mummy 妈 母亲 老妈", single=True),
    _build_family_predicate("father", "爸爸", "dad daddy 爸 父亲 老爸", single=True),
    _build_family_predicate("daughter", "女儿", "闺女"),
    _build_family_predicate("son", "儿子"),
    _build_family_predicate("child", "孩子", "kid children 小孩"),
    _build_family_predicate("brother", "兄弟"),
    _build_family_predicate("sister", "姐妹"),
    _build_family_predicate("elder_brother", "哥哥", "哥"),
    _build_family_predicate("younger_brother", "弟弟", "弟"),
    _build_family_predicate("elder_sister", "姐姐", "姐"),
    _build_family_predicate("younger_sister", "妹妹", "妹"),
]
_KNOWN_PREDICATES = [
    *FAMILY_PREDICATES,
    Predicate("name", True, "{s}'s name is {o}", "{s}叫{o}", "called named full_name 名字 姓名 叫"),
    Predicate(
        "city",
        True,
        "{s} lives in {o}",
        "{s}住在{o}",
        "live lives living live_in lives_in living_in residence resides resides_in based_in moved_to "
        "place_of_residence home_city 城市 居住地 居住城市 所在城市 住在 住 居住 居住在 现居 现居地 搬到",
    ),
    Predicate("location", True, "{s} is in or at {o}", "{s}在{o}", "所在地 位置"),
    Predicate("address", True, "{s}'s address is {o}", "{s}的地址是{o}", "home_address 地址 住址 家庭住址"),
    Predicate("hometown", True, "{s} is from {o}", "{s}的老家在{o}", "from comes_from home_town 老家 家乡 籍贯 来自"),
    Predicate(
        "job",
        True,
        "{s} works as {o}",
        "{s}的职业是{o}",
        "occupation profession job_title work_as works_as career 职业 工作 职位 岗位",
    ),
    Predicate(
        "employer",
        True,
        "{s} works at {o}",
        "{s}在{o}工作",
        "company workplace work_at works_at works_for employed_by 公司 单位 工作单位 雇主 就职于",
    ),
    Predicate(
        "school",
        True,
        "{s} studies at {o}",
        "{s}在{o}上学",
        "studies_at attends_school 学校 就读 就读于 就读学校",
    ),
    Predicate("grade", True, "{s} is in {o}", "{s}读{o}", "school_year 年级"),
    Predicate("age", True, "{s} is aged {o}", "{s}的年龄是{o}", "years_old aged 年龄 年纪 岁数"),
    Predicate("birthday", True, "{s}'s birthday is {o}", "{s}的生日是{o}", "birth_date date_of_birth 生日 出生日期"),
    Predicate("phone", True, "{s}'s phone number is {o}", "{s}的电话是{o}", "phone_number 电话 手机号 电话号码"),
    Predicate(
        "diet", True, "{s} is {o}", "{s}的饮食是{o}", "dietary_preference 饮食 饮食习惯", is_safety_critical=True
    ),
    Predicate(
        "avoids",
        False,
        "{s} avoids {o}",
        "{s}忌口{o}",
        "avoid does_not_eat cannot_eat dietary_restriction 忌口 不吃 饮食禁忌",
        is_safety_critical=True,
    ),
    Predicate(
        "allergy",
        False,
        "{s} is allergic to {o}",
        "{s}对{o}过敏",
        "allergies allergic allergic_to allergen food_allergy 过敏 过敏原 过敏源 过敏史 过敏物",
        is_safety_critical=True,
    ),
    Predicate(
        "condition",
        False,
        "{s} has {o}",
        "{s}患有{o}",
        "health_condition medical_condition illness diagnosis diagnosed_with 疾病 病史 患有 健康状况",
        is_safety_critical=True,
    ),
    Predicate(
        "medication",
        False,
        "{s} takes {o}",
        "{s}在服用{o}",
        "medicine medications 药物 用药 服用 服药",
        is_safety_critical=True,
    ),
    Predicate("pet", False, "{s} has a pet: {o}", "{s}养了{o}", "pets owns_pet 宠物 养 养了"),
    Predicate(
        "likes",
        False,
        "{s} likes {o}",
        "{s}喜欢{o}",
        "like love loves enjoy enjoys hobby hobbies interest interests 喜欢 喜爱 爱好 兴趣 热爱 喜好",
        group="taste",
    ),
    Predicate(
        "dislikes",
        False,
        "{s} dislikes {o}",
        "{s}不喜欢{o}",
        "dislike hate hates does_not_like doesnt_like 不喜欢 讨厌 厌恶",
        group="taste",
    ),
    Predicate("plan", False, "{s} plans: {o}", "{s}的计划：{o}", "plans plans_to appointment 计划 安排 打算 行程"),
    Predicate("event", False, "{s}: {o}", "{s}：{o}", "happened experience 事件 经历"),
    Predicate("commitment", False, "{s} promised: {o}", "{s}承诺：{o}", "promise promised commits_to 承诺 答应"),
    Predicate("note", False, "{s} asked to remember: {o}", "{s}要求记住：{o}", "remember 备注 记住 备忘"),
]
_PREDICATES_BY_NAME = {name: known for known in _KNOWN_PREDICATES for name in (known.name, *known.synonyms.split())}
_AUXILIARY_AFFIXES = re.compile(r"^(?:(?:is|has|have|current|currently|a|an|the)_)+|_is$")


def resolve_predicate(text: str) -> Predicate:
    name = re.sub(r"[\s\-]+", "_", normalise_text(text).strip().replace("'", ""))
    known = _PREDICATES_BY_NAME.get(name) or _PREDICATES_BY_NAME.get(_AUXILIARY_AFFIXES.sub("", name))
    display_name = name.replace("_", " ").replace("{", "{{").replace("}", "}}")
    return known or Predicate(name, None, f"{{s}}, {display_name}: {{o}}", f"{{s}}的{display_name}：{{o}}")
