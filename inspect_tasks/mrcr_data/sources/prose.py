"""Prose for the synthetic source: sentences from a small grammar, laid out as pieces of writing."""

import re
from functools import lru_cache
from random import Random

CHARS_PER_TOKEN = 4.87
"""The o200k_base mean over this prose. A test holds rows to their bins."""

# Each format's opening, its ending, and what separates the sentences of a paragraph.
FORMATS = {
    "poem": ("**Lines on {topic}**\n\n", "", "  \n"),
    "song": ("**The ballad of {topic}**\n\n", "\n\n(Repeat and fade ♪)", "  \n"),
    "letter": ("Dear {name},\n\n", "\n\nYours sincerely,\n{name}", " "),
    "memo": ("To: {name}\nSubject: {topic}\n\n", "\n\nPlease reply by Friday.", " "),
    "diary entry": ("Dear diary,\n\n", "\n\nMore tomorrow. ", " "),
    "short story": ("# {name} and the {topic}\n\n", "\n\nThe end.", " "),
    "news report": ("**Town divided over {topic}**\n\n", "\n\n— {name}, reporting", " "),
    "speech": ("Friends and neighbours,\n\n", "\n\nThank you all.", " "),
    "review": ("Three stars for {topic} ★★★\n\n", "\n", " "),
    "riddle": ("Listen closely, {name}.\n\n", "\n\nWhat am I?", "\n"),
    "blog post": ("## What I learned from {topic}\n\n", "\n\nComments are open.", " "),
    "fable": ("Long ago, before {name} was born:\n\n", "\n\nSuch is the moral.", " "),
}


def _words(text: str) -> list[str]:
    return re.split(r",\s+", text.strip())


TOPICS = _words("""
    lighthouses, bees, glaciers, bicycles, libraries, volcanoes, maps, orchards, clocks, rivers, kites,
    bridges, owls, deserts, trains, lanterns, islands, violins, markets, comets, gardens, whales, mirrors,
    forests, letters, harbours, candles, foxes, mountains, puzzles, windmills, storms, museums, horses,
    telescopes, recipes, caves, festivals, boats, shadows, coins, meadows, robots, staircases, tides,
    umbrellas, villages, wolves
""")
_SLOTS = {
    "name": _words("Ada, Bruno, Clara, Daniel, Elena, Farid, Grace, Hugo, Iris, Jonas, Maya, Omar, Zoë"),
    "who": _words("""
        baker, sailor, teacher, stranger, painter, doctor, farmer, child, pilot, judge, dancer, clerk,
        miner, nurse, tailor, student, guard, singer, mayor, hunter, driver, poet, merchant, neighbour
    """),
    "thing": _words("""
        basket, window, ladder, notebook, blanket, kettle, ribbon, compass, drawer, ticket, hammer, bottle,
        carpet, engine, feather, photograph, saddle, table, whistle, envelope, barrel, curtain, bell, rope
    """),
    "place": _words("""
        station, kitchen, valley, square, attic, shore, school, tunnel, courtyard, workshop, hill, theatre,
        cellar, border, chapel, field, roof, factory, road, tower, café, canal, hospital, gate
    """),
    "quality": _words("""
        quiet, narrow, golden, restless, ancient, careful, bitter, bright, hollow, patient, crooked, gentle,
        distant, heavy, curious, faded, proud, frozen, simple, stubborn, warm, broken, honest, pale
    """),
    "did": _words("""
        carried, noticed, repaired, borrowed, painted, followed, measured, hid, opened, sold, remembered,
        dropped, guarded, described, found, lifted, studied, traded, wrapped, forgot, counted, praised
    """),
    "how": _words("""
        slowly, at last, in secret, without a word, twice, by accident, with care, gladly, once more,
        in a hurry, almost shyly, on purpose, for luck, out of habit, in silence, too late
    """),
    "when": _words("""
        at dawn, last winter, after supper, on Sunday, before the rain, years later, that evening, by noon,
        every spring, around midnight, in October, during the fair, yesterday, all summer
    """),
    "idea": _words("""
        patience, courage, doubt, memory, kindness, ambition, silence, chance, grief, wonder, trust, hunger,
        freedom, order, curiosity, hope, pride, comfort, change, duty
    """),
}
_SENTENCES = (
    "<when>, the <quality> <who> <did> a <thing> near the <place>.",
    "<name> <did> the <quality> <thing> <how> and thought about {topic}.",
    "no <who> speaks of {topic} without <idea>, least of all <when>.",
    "behind the <quality> <place>, {topic} taught <name> some <idea>.",
    "who <did> the <thing> that <name> <did> <when>?",
    "<idea> is <quality>, but {topic} are <quality> and <quality>.",
    "“bring the <thing>,” said the <who>, who <did> it <how>.",
    "from <place> to <place>, each <who> <did> {topic} <how>.",
    "we <did> one <quality> <thing>, then another, <when>.",
    "if {topic} had <idea>, the <place> would seem less <quality>.",
    "<how>, <name> traded <idea> for a <who>'s <thing>.",
    "some <quality> <who> once called {topic} the <thing> of <idea>.",
    "there was <idea> in the <place> <when>, and <quality> <idea> too.",
    "neither <name> nor the <who> <did> those <quality> {topic}.",
    "I <did> my <thing> <how>; the <place> stayed <quality>.",
    "only <idea> explains why <name> <did> {topic} <when>.",
)
_POOL_SIZE = 8000


@lru_cache(maxsize=1)
def _pool() -> list[str]:
    """Sentences made once, so that writing a row of millions of tokens is only choosing."""
    rng = Random(0)
    return [_sentence(rng) for _ in range(_POOL_SIZE)]


def _sentence(rng: Random) -> str:
    pattern = rng.choice(_SENTENCES)
    filled = re.sub(r"<(\w+)>", lambda slot: rng.choice(_SLOTS[slot[1]]), pattern)
    return re.sub(r"\w", lambda letter: letter[0].upper(), filled, count=1)


def write(rng: Random, format: str, topic: str) -> str:
    """A piece of about 120 to 450 tokens."""
    opening, ending, separator = FORMATS[format]
    paragraphs = []
    for _ in range(rng.randint(2, 5)):
        sentences = rng.sample(_pool(), rng.randint(4, 6))
        paragraphs.append(separator.join(sentences))
    text = opening + "\n\n".join(paragraphs) + ending
    return text.replace("{topic}", topic).replace("{name}", rng.choice(_SLOTS["name"]))
