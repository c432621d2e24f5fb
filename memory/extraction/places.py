"""Cities that can be recognised with no capital letter to go by."""

from functools import cache
from zoneinfo import available_timezones

# The segmenter knows most place names, but takes many of these for people or plain words.
CHINESE = frozenset(
    """北京 上海 天津 重庆 香港 澳门 台北 高雄 台中 石家庄 唐山 秦皇岛 邯郸 邢台 保定 张家口 承德 沧州 廊坊 衡水 太原
    大同 长治 晋城 运城 临汾 包头 赤峰 通辽 鄂尔多斯 沈阳 大连 鞍山 抚顺 丹东 锦州 营口 盘锦 长春 吉林 延吉 哈尔滨
    大庆 南京 无锡 徐州 常州 苏州 南通 连云港 淮安 盐城 扬州 镇江 泰州 宿迁 昆山 常熟 江阴 杭州 宁波 温州 嘉兴 湖州
    绍兴 金华 衢州 舟山 台州 丽水 义乌 合肥 芜湖 蚌埠 淮南 马鞍山 安庆 黄山 滁州 阜阳 六安 福州 厦门 莆田 三明 泉州
    漳州 南平 龙岩 宁德 南昌 景德镇 九江 赣州 吉安 宜春 上饶 济南 青岛 淄博 枣庄 东营 烟台 潍坊 济宁 泰安 威海 日照
    临沂 德州 聊城 滨州 菏泽 郑州 开封 洛阳 安阳 新乡 焦作 许昌 南阳 商丘 信阳 周口 武汉 黄石 十堰 宜昌 襄阳 荆州
    黄冈 恩施 长沙 株洲 湘潭 衡阳 邵阳 岳阳 常德 张家界 郴州 永州 怀化 广州 深圳 珠海 汕头 佛山 韶关 江门 湛江 茂名
    肇庆 惠州 梅州 清远 东莞 中山 潮州 揭阳 南宁 柳州 桂林 北海 玉林 海口 三亚 成都 自贡 攀枝花 泸州 德阳 绵阳 内江
    乐山 南充 眉山 宜宾 达州 雅安 西昌 贵阳 遵义 安顺 昆明 曲靖 玉溪 丽江 大理 西双版纳 拉萨 西安 宝鸡 咸阳 渭南
    延安 汉中 榆林 兰州 天水 酒泉 敦煌 西宁 银川 乌鲁木齐 喀什 呼和浩特 浦东 朝阳 海淀 多伦多 温哥华 墨尔本 西雅图
    旧金山 洛杉矶 波士顿 首尔 大阪 曼谷 吉隆坡 迪拜 柏林 巴黎 奥克兰""".split()
)
_NOT_TIME_ZONES = """beijing, shenzhen, guangzhou, hangzhou, chengdu, suzhou, wuhan, nanjing, xi'an, osaka, kyoto,
    mumbai, delhi, bangalore, hanoi, manchester, birmingham, leeds, bristol, liverpool, sheffield, newcastle, york,
    oxford, cambridge, brighton, edinburgh, glasgow, cardiff, cork, munich, hamburg, frankfurt, cologne, barcelona,
    valencia, porto, milan, lyon, geneva, rotterdam, krakow, san francisco, san diego, san jose, seattle, portland,
    boston, austin, dallas, houston, atlanta, miami, philadelphia, washington, minneapolis, nashville, pittsburgh,
    brooklyn, nyc, ottawa, calgary, wellington, cape town"""


@cache
def in_english() -> frozenset[str]:
    """In lower case."""
    zones = [zone for zone in available_timezones() if zone.startswith(("Africa", "America", "Asia", "Europe", "Aus"))]
    named = {zone.rpartition("/")[2].replace("_", " ").lower() for zone in zones}
    return frozenset(
        named - {"north", "south", "west", "center"} | {name.strip() for name in _NOT_TIME_ZONES.split(",")}
    )
