"""The English words by which `statements` reads a fact."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _phrases(pattern: str) -> re.Pattern[str]:
    """A pattern of whole words, in which a line break stands for "or"."""
    choices = "|".join(line.strip() for line in pattern.strip().splitlines())
    return re.compile(rf"\b(?:{choices})\b")


AUXILIARIES = _words(
    "is are am was were has have had does do did will would can cannot could should must may might"
)
IRREGULAR_PAST = _words(
    """ate became began bought broke brought built came chose drank drove fell felt flew found gave
    got grew had did kept left lost made met paid quit ran rode said sang saw sent sold spent spoke
    taught told took was went were won wore wrote"""
)
COMMON_VERBS = _words(
    """accept adopt attend avoid believe buy cancel change code collect commute complete cook cycle
    date decide dislike drink drive eat enjoy exercise feel finish fly follow get go graduate hate
    hold hope join keep know learn like listen live love manage marry meet move need own paint pay
    plan play practice prefer raise read receive relocate rent reside retire ride run sleep smoke
    speak spend start stay stop study support swim switch take teach think travel try upgrade use
    visit volunteer wake walk want watch wear weigh work write"""
)
"""A fact may begin with its verb, as in "Lives in Porto". This tells "Lives" from "James"."""

BEFORE_A_NOUN = _words("a an the of in on at to for from by with and or my his her their its 's")
ADVERBS = _words(
    """now currently usually also still just recently no longer not never always often really
    actually mainly mostly only rarely sometimes typically regularly actively generally finally"""
)
FILLER = BEFORE_A_NOUN | ADVERBS | _words("user i he she they we our that this current new")
STATES = _words(
    """allergic based employed engaged fluent interested located married pregnant single unemployed
    vegan vegetarian"""
)
"""A note may begin with such a word and leave out its "is"."""

OWNER = _words("user my his her their our")
ONE_OF_SEVERAL = _words(
    """aunt brother cat child client colleague cousin coworker daughter dog friend grandfather
    grandma grandmother grandpa kid neighbor neighbour nephew niece pet roommate sister son uncle"""
)
OTHER_BEINGS = ONE_OF_SEVERAL | _words(
    """baby boss boyfriend children dad father girlfriend husband kids manager mom mother mum
    parents partner spouse wife"""
)

CHANGE = _phrases(
    """
    now|no longer|any ?more|instead|these days|nowadays|again|new
    moved|relocated|switched|changed|updated|upgraded|migrated|replaced?|rescheduled|postponed
    pushed|delayed|back (?:at|from)
    raised|increased|lowered|reduced|promoted|became|turned|joined|started|adopted|transferred
    went (?:up|down)|rose|decreased|downgraded|renamed|extended|shortened
    """
)
ENDING = _phrases(
    """
    no longer|any ?more|quit|stopped|gave up|given up|cancell?ed|sold|left|ended|dropped
    broke up|divorced|graduated|retired|resigned|recovered|passed|paid off|called off
    finished|completed|gave birth|laid off|fired|closed|deleted|abandoned|decided (?:against|not)
    """
)
NEGATION = _phrases(r"not|no|never|cannot|without|dislikes?|hates?|avoids?|\w+n't")
UNDER_WAY = _phrases(r"(?:is|are|am) \w+ing|wants?|plans?|hopes?|needs?|intends?")
"""What a later event can bring to an end."""
WISH = _phrases(r"wants?|would|hopes?|applied|(?:is|are|am) (?:considering|looking)")
FORMER = _phrases(r"used to|previously|formerly|former|originally|grew up|as a (?:child|kid|teen)")

MANY_VALUES = _phrases(
    """
    likes?|loves?|enjoys?|dislikes?|hates?|avoids?|wants?|needs?|hopes?|knows?|owns?|speaks?
    collects?|supports?|includes?|contains?|eats?|reads?|watches|listens?|follows?|visited|attended
    allergic|interested|fluent|skilled|familiar|passionate|afraid|good at|learning|planning|plans?
    (?:fan|member|friend|friends|part) (?:of|with)|ha(?:s|ve) an?|can
    appreciates?|values?|believes?|understands?|recogni[sz]es?|emphasi[sz]es?|admires?
    studies(?! at)
    the (?:importance|value|power|beauty|idea|art|joy|benefits?|process|basics|history|topic) of
    """
)
"""Relations in which a second value stands beside the first."""

OFTEN_SEVERAL = _words("use uses play plays take takes visit visits watch travels")
"""Verbs whose second value more often stands beside the first than in its place."""

ONE_VALUE = _phrases(
    r"""
    (?:(?:is|are|am|was) )?(?:lives?|living|resides?|based|located|headquartered|born) (?:in|at|on)
    died (?:in|at|on)|(?:is|am) (?:married|engaged) to|weighs
    (?:(?:is|am) )?(?:works?|working|employed) (?:at|for|by)
    was (?:created|founded|established|invented|developed|designed|built|made|produced) (?:by|in)
    was (?:written|composed|painted|directed|performed|recorded|published|released) (?:by|in)
    (?:plays|holds|(?:is |was )?\w+ (?:in|with)) the \w*[^\Ws] of
    """
)
"""Relations that have one value at a time, if a fact's verb begins so. A work is made only once,
and "the" says so in general: "is in the care of"."""

DEFINITE = _phrases(r"the \w*[^\Ws] of")
"""After any other verb, "the" only suggests one value."""

ONE_OF_ITS_KIND = _words(
    """address age birthday budget deadline email employer favorite favourite main manager name
    number preferred primary salary spouse timezone title"""
)
"""A subject with such a word names one thing, as in "Ann's favorite colour is"."""

TOPICS = {
    "home": _phrases(
        r"li(?:ves?|ving) (?:in|there|at)|resides?|based in|moved (?:back )?to|relocated|settled in"
        r"|rents? an? (?:apartment|flat|house|room)"
    ),
    "employer": _phrases(
        r"work(?:s|ing)? (?:at|for)|employe[der]+|job|joined|retired|laid off|unemployed"
    ),
    "role": _phrases(r"work(?:s|ing)? as|job|promoted|retired|career"),
    "household": _phrases(r"li(?:ves?|ving) (?:with|alone)|moved in with"),
    "alcohol": _phrases(r"alcohol|beer|wine|whiske?y|cocktails?|sober"),
    "workplace": _phrases(r"remotely|from home|(?:in|to|from) the office"),
    "pets": _phrases(r"no pets|adopted an? (?:dog|cat|puppy|kitten)"),
    "partner": _phrases(r"single|married|engaged|dating|divorced|broke up|girlfriend|boyfriend"),
    "diet": _phrases(r"vegan|vegetarian|pescatarian|meat|steak|chicken|beef|pork|eats fish|keto"),
    "car": _phrases(r"drives?|car"),
    "phone": _phrases(r"iphone|android|pixel|galaxy|smartphone"),
    "commute": _phrases(r"commutes?|(?:cycles|bikes|walks|drives|bus|train|subway) to work"),
    "age": _phrases(r"years old|turned \d+"),
    "waking": _phrases(r"(?:wakes?|gets?) up"),
}
"""Things about a person that change, and that are said in words which share nothing."""
