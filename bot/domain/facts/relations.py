"""The relations of the knowledge graph. They are fixed, so that a model need never be shown earlier facts."""

from dataclasses import dataclass

NAMED, IS, EQUALS = "is named", "is", "equals"
ENDED = "no longer "  # Before a relation, this says that the earlier fact has stopped being true.


@dataclass(frozen=True, slots=True)
class Relation:
    name: str
    single: bool  # True if a subject has one value at a time, so a newer fact supersedes an older one.
    synonyms: str  # Models write the relation in these ways, with commas between.
    cues: str = ""  # Questions about the relation also use these words.
    opposite: str = ""


# fmt: off
RELATIONS = {relation.name: relation for relation in (
    Relation(NAMED, True, "name, name is, has name, is called, goes by, call me, renamed to", "who 이름 名前 名字"),
    Relation("lives in", True, "moved to, moves to, has moved to, relocated to, resides in, lives at, is based in",
             "where home city town address 살 사는 어디 住"),
    Relation("is from", True, "comes from, was born in, grew up in, hometown", "where 고향 出身"),
    Relation("works at", True, "works for, is employed by, is employed at, got a job at, started at, employer",
             "job company 회사 직장 会社 工作"),
    Relation("works as", True, "job, job is, has job, occupation, has role, was promoted to", "직업 仕事 职业"),
    Relation("studies at", True, "goes to school at, is a student at, is enrolled at", "university 학교 学校"),
    Relation("is aged", True, "age, age is, has age, turned", "old 나이 歳 岁"),
    Relation("has birthday", True, "birthday, birthday is, was born on", "when 생일 誕生日 生日"),
    Relation("is married to", True, "married, spouse, wife, husband"),
    Relation("is scheduled for", True, "is on, is due, is due on, takes place on, happens on, starts at, starts on, "
             "was postponed to, was rescheduled to, deadline, date", "when day time 언제 いつ 时候"),
    Relation("is located in", True, "is in, is at, is held at, is held in, takes place in, takes place at, location",
             "where venue 어디 どこ 哪"),
    Relation("is led by", True, "is run by, is managed by, is owned by, is assigned to, reports to", "who 누구"),
    Relation("costs", True, "price, has price, is priced at", "much 얼마 いくら"),
    Relation(EQUALS, True, "is set to, has value, changed to, has status, status"),
    Relation("likes", False, "loves, enjoys, prefers, adores, is a fan of", "favourite favorite 좋아 好 喜欢"),
    Relation("dislikes", False, "hates, does not like, doesn't like, cannot stand", "싫어 嫌", opposite="likes"),
    Relation("is allergic to", False, "has allergy to, has an allergy to", "eat 알레르기 アレルギー 过敏"),
    Relation("has", False, "owns, have, bought, got, adopted, has pet"),
    Relation("works on", False, "builds, develops, is responsible for, leads, manages", "project"),
    Relation("studies", False, "learns, majors in"),
    Relation("speaks", False, "is fluent in", "language"),
    Relation("plays", False, "practises, practices", "hobby sport instrument"),
    Relation("uses", False, "runs on, depends on"),
    Relation("knows", False, "is friends with, is a friend of, met, works with"),
    Relation("is part of", False, "belongs to, is a member of"),
    Relation("visited", False, "went to, travelled to, traveled to, attended", "trip"),
    Relation("plans", False, "plans to, wants, wants to, intends to, decided, decided to, decided on"),
    Relation(IS, False, "is a, is an, am, are, was, type"),
)}
# fmt: on
