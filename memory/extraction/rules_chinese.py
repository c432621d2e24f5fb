"""Plain statements in Chinese.

Most idioms share their shape with a fact (我叫了个外卖, 我对加班过敏), so an object must be a name, a place
or a known kind of thing.
"""

import re
from typing import Any

from memory.extraction import places
from memory.extraction.rule import Language, Rule
from memory.text import terms


def _rule(predicate: str, pattern: str, accepts: Any = bool, **options: Any) -> Rule:
    return Rule(predicate, re.compile(pattern), accepts, **options)


KIN = (
    "老婆|妻子|太太|媳妇|老公|丈夫|爱人|伴侣|女朋友|男朋友|女友|男友|妈妈|母亲|老妈|妈|爸爸|父亲|老爸|爸|女儿|闺女|儿子"
    "|哥哥|哥|弟弟|弟|姐姐|姐(?!夫)|妹妹|妹(?!夫)|爷爷|奶奶|外公|外婆|姥姥|姥爷|婆婆|岳母|岳父"
)
_ANIMAL = "(?:小|大)?(?:[橘黑白花]?猫咪?|狗狗?|兔子?|仓鼠|乌龟|鹦鹉|金鱼|龙猫|金毛|柯基|泰迪|柴犬|边牧|哈士奇|拉布拉多|比熊|布偶猫?|英短|美短|狸花猫?)"
_JOB = re.compile(
    r"[^不没个的是你]{0,6}(?:工程师|设计师|程序员|医生|护士|老师|教师|教授|律师|会计师?|药剂师|厨师|司机|警察|记者|编辑|翻译|经理|公务员|销售|分析师"
    r"|建筑师|摄影师|咨询师|理发师|飞行员|消防员|快递员|研究员|电工|木工|兽医|牙医|教练|导游|顾问)"
).fullmatch
_DIET = r"(?:是个?|是一[个名]|一直|改|开始)?(?P<o>吃纯?素|纯?素食)(?:主义)?者?"
_FOOD = re.compile(
    r".{0,2}(?:肉|海鲜|辣|香菜|葱|蒜|姜|鱼|虾|蟹|蛋|奶|奶制品|菇|内脏|酒|咖啡|麸质|花生|芹菜|甜食|糖)"
).fullmatch
_CONDITION = r"高血压|高血脂|[一二12]?型?糖尿病|哮喘|痛风|甲亢|甲减|癫痫|鼻炎|过敏性鼻炎|偏头痛|冠心病|湿疹|贫血|乳糖不耐受?|关节炎|胃炎"
_DRUG = r"胰岛素|阿司匹林|二甲双胍|优甲乐|华法林|\w{1,4}(?:地平|沙坦|他汀|洛尔|普利|拉唑)"
_POINTING = re.compile(
    r"[这那哪你您他她它我第谁啥了吗呢]|什么|怎么|方案|版本|回答|答案|写法|上面|下面|前者|后者|一点|一些|一个|[死的得]$|^[死上的得]|[A-Z]$"
)
_TEDIUM = re.compile(
    r"[班会学课题人话]|周一|星期|早起|工作|运动|加|作业|社交|鸡汤|报表|考试|家务|PPT|穷|催", re.IGNORECASE
)
# 叫 also means to order, to call and to shout.
_NOT_A_NAME = re.compile(
    r"[了你他她它我过着的得个不啥谁吗呢去来]|什么|外卖|醒|车|救护|保安|代驾|快递|师傅|[起救]床|^(?:人|好|苦|停|板|救命|爸爸|妈妈|一)"
)


def _is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[一-鿿·]{2,4}|[A-Z][a-z]+", text)) and not _NOT_A_NAME.search(text)


def _is_place(text: str) -> bool:
    if not 2 <= len(text) <= 12 or re.search(
        "[东西南北]方|城[里市]|乡|海边|山[上里]|郊|[火月地]球?星|[月地]球|中心|市区", text
    ):
        return False
    names = [*terms.extract_chinese_names(text, ("ns",)), *(name for name in places.CHINESE if name in text)]
    return bool(names) and not re.sub("|".join([*sorted(names, key=len, reverse=True), "新区|[省市区县镇]"]), "", text)


def _is_body(text: str) -> bool:
    suffix = "公司|集团|银行|医院|科技|大学|学院|中学|小学|学校|事务所|研究[所院]|设计院|工作室|电子|物流|出版社"
    named = re.fullmatch(
        rf"\w{{2,10}}(?:{suffix})|[A-Z]\w+|华为|腾讯|阿里(?:巴巴)?|百度|字节(?:跳动)?|美团|京东|小米|网易|比亚迪|顺丰|海尔|联想|拼多多",
        text,
    )
    return bool(named) and not re.search("[这那哪一某]|什么", text[:2])


def _is_thing(text: str) -> bool:
    return bool(re.fullmatch(r"\w{1,8}", text)) and not _POINTING.search(text)


def _is_allergen(text: str) -> bool:
    return _is_thing(text) and not _TEDIUM.search(text) and not re.search("[不没]", text)


_ADVERB = r"(?:现在|目前|一直|一向|向来|常年|从小就?|也|还|都|又|已经|其实|平时|最近|刚|如今){0,6}"
_VERY = r"(?:很|超级?|特别|非常|最|挺|就|真的|比较|可){0,4}"
_WHEN = r"(?:上个?(?:周|星期|月)|今年|去年|昨天|前几天)?"

_RULES = [
    _rule("name", r"(?:的?名字(?:叫做?|是)|名?叫做?)(?P<o>.+)", _is_name),
    _rule("city", rf"{_ADVERB}(?:家?住在?|居住在|定居在?|常住在?|现居|生活在)(?P<o>.+)", _is_place),
    _rule("city", rf"{_ADVERB}在(?P<o>.{{1,40}}?)(?:定居|生活|住)了?", _is_place),
    _rule("city", rf"{_WHEN}{_ADVERB}(?:从.{{1,40}}?)?搬家?(?:回到|到|回|来|去)(?:了(?=.)|(?=.{{1,40}}了))(?P<o>.{{1,40}}?)(?:住|定居|生活)?了?", _is_place),
    _rule("city", rf"{_ADVERB}不再?住在?(?P<o>.{{1,40}})了", retracts=True),
    _rule("hometown", r"(?:的?(?:老家|家乡)[是在]|来自)(?P<o>.{1,40}?)的?", _is_place),
    _rule("hometown", r"(?:是(?=.{1,40}人$)|从小在(?=.{1,40}长大$))(?P<o>.{1,40})(?:人|长大)", _is_place),
    _rule("job", rf"(?:{_ADVERB}是(?:一?[名个位]|做)?|的?(?:职业|工作)是|{_ADVERB}在.{{1,40}}?[当做])(?P<o>.{{1,40}}?)的?", _JOB),
    _rule("job", rf"{_ADVERB}不再?[是当做](?P<o>.{{1,40}})了", _JOB, retracts=True),
    _rule("employer", rf"(?:{_ADVERB}在(?=.{{1,40}}(?:工作|上班|任职)$)|的?(?:单位|公司)是|就职于)(?P<o>.{{1,40}}?)(?:工作|上班|任职)?", _is_body),
    _rule("employer", rf"{_ADVERB}从(?P<o>.{{1,40}}?)(?:离职|辞职)了", retracts=True),
    _rule("school", rf"{_ADVERB}在(?P<o>.{{1,40}}?(?:大学|学院|中学|小学|学校|幼儿园))(?:上学|读书|念书|读研|[读念上].{{1,2}}年级|[读念上]大.)", _is_body),
    _rule("employer", rf"{_ADVERB}在(?P<o>.{{1,40}}?)[当做].{{2,8}}", _is_body),
    _rule("school", r"就读于(?P<o>.+)", _is_body),
    _rule("age", r"今年(?P<o>\d\d?)了?"),
    _rule("age", r"(?:今年|现在)?(?:刚满|已经)?(?P<o>(?:\d\d?|[一二两三四五六七八九十]{1,3})岁)了?"),
    _rule("birthday", r"的?生日[是在]?(?P<o>(?:农历)?\w{1,2}月\w{1,3}[日号])"),
    _rule("diet", rf"{_ADVERB}{_DIET}(?:\w{{1,2}}年)?[了的]?"),
    _rule("diet", rf"{_ADVERB}不再?{_DIET}了", retracts=True),
    _rule("avoids", rf"{_ADVERB}(?:从来|从)?不能?[吃喝](?P<o>.{{1,40}}?)的?", _FOOD, lists=True),
    _rule("allergy", rf"{_ADVERB}[对吃](?P<o>.{{1,40}}?)(?:也|都|会|严重|有点)*过敏", _is_allergen, lists=True),
    _rule("allergy", r"有?(?P<o>海鲜|花粉|花生|青霉素|头孢|酒精|尘螨|芒果|坚果|鸡蛋|牛奶|猫毛)过敏"),
    _rule("allergy", rf"{_ADVERB}对(?P<o>.{{1,40}}?)(?:已经|并|其实)?不再?过敏了?", lists=True, retracts=True),
    _rule("condition", rf"{_ADVERB}(?:患?有|得了|确诊了?)(?P<o>{_CONDITION})"),
    _rule("medication", rf"{_ADVERB}(?:每天|长期|常年)?都?在?(?:吃着?|服用|打)(?P<o>{_DRUG})"),
    _rule("pet", rf"家?里?{_ADVERB}(?:养了?|有|领养了)一?[只条]?(?P<kind>{_ANIMAL})，?(?:名字?)?叫(?P<o>.+)", _is_name, sentence="{s}养的{kind}叫{o}"),
    _rule("pet", rf"(?:家|养)?的?(?P<kind>{_ANIMAL})(?:的?名字)?叫(?P<o>.+)", _is_name, sentence="{s}养的{kind}叫{o}"),
    _rule("pet", rf"家?里?{_ADVERB}(?:养了|养着|有|领养了)(?P<kind>[一两三四]?[只条])(?P<o>{_ANIMAL})", sentence="{s}养了{kind}{o}"),
    _rule("likes", rf"(?:{_ADVERB}{_VERY}(?:喜欢|热爱|爱(?!好|人))|的?(?:最大的)?爱好是)(?:[吃喝看听](?=..))?(?P<o>.{{1,40}}?)[的了]?", _is_thing, lists=True),
    _rule("dislikes", rf"{_ADVERB}{_VERY}(?:不再?太?(?:喜欢|爱)|讨厌|受不了)(?:[吃喝看听](?=..))?(?P<o>.{{1,40}}?)了?", _is_thing, lists=True),
]  # fmt: skip

CHINESE = Language(
    lead=re.compile(
        r"^(?:[你您]好[呀啊]?|对了|顺便说一下|另外|还有|其实|不过|但是|而且|现在|最近|上个?(?:月|周|星期)|请?记住|记一下|跟你说|告诉你|[哦嗯\s：:])+"
    ),
    tail=re.compile(r"[哦啊呀啦哈嘛\W_]{1,100}$"),
    subject=re.compile(
        rf"我们?(?:家|的)?(?:[大小](?=[儿女]))?(?P<kin>{KIN})|我有一?[个位](?P<other_kin>{KIN})，?(?=名?叫)|(?P<same>[他她])(?!们)|我们?|本人"
    ),
    separator=re.compile(r"[、和跟]|还有|以及"),
    remember=re.compile(
        r"^(?:请|麻烦|你|要|帮我|替我|给我)*(?:记住|记一下|记下|记着|别忘了)(?!了|没|吗)[，,：:\s]*+(?P<o>.{4,200}?)[。！!\s]{0,20}$"
    ),
    is_name=_is_name,
    rules=_RULES,
    drops_subjects=True,
)
