"""Generates the bundled sample: python -m tools.make_sample

A language model wrote the scenes below and gave each its chance of being private, so the labels
are model-labelled. No real photo or person is behind any row.
"""

import csv

import numpy as np

from tagkd.data.catalogue import SAMPLE

PHOTOS = 2000

# For each scene: how common it is, its chance of being private, and its tags, commonest first.
SCENES = {
    "newborn": (3, 0.90, "baby,newborn,infant,crib,nursery,asleep,first smile,onesie,pacifier,"
                "swaddled,bath time,lullaby,tiny feet,ultrasound,stroller,christening"),
    "children": (4, 0.80, "kids,daughter,son,toddler,playing,siblings,homework,bedtime,pyjamas,"
                 "kindergarten,niece,nephew,sandbox,lost tooth,dress up,tantrum"),
    "family": (4, 0.75, "family,grandma,mum,dad,grandpa,reunion,cousins,aunt,uncle,hug,"
               "thanksgiving,living room,generations,in-laws,anniversary,sofa"),
    "party": (4, 0.70, "party,friends,birthday,drinks,dancing,tipsy,karaoke,shots,flatmates,"
              "hangover,costume,sleepover,night out,candles,beer pong,stag do"),
    "self": (3, 0.80, "selfie,me,self portrait,mirror,face,haircut,bedroom,tattoo,makeup,"
             "no filter,freckles,outfit,tired,piercing,new glasses,dimples"),
    "couple": (2, 0.70, "wedding,couple,kiss,bride,groom,boyfriend,girlfriend,honeymoon,"
               "engagement,cuddle,vows,date night,fiancée,bouquet,sweetheart,first dance"),
    "health": (1, 0.80, "hospital,surgery,recovery,stitches,cast,bruise,prescription,ward,"
               "x-ray,crutches,pregnant,rash,therapy,bandage,diagnosis,scar"),
    "papers": (1, 0.70, "passport,receipt,payslip,boarding pass,letter,signature,licence,diary,"
               "bank card,address,invoice,contract,tax form,house keys"),
    "beach": (3, 0.40, "beach,holiday,sea,sand,swimming,pool,sunbathing,waves,swimsuit,resort,"
              "snorkel,towel,surf,sunburn,pier,lifeguard"),
    "pets": (4, 0.22, "cat,dog,puppy,kitten,pet,paws,whiskers,nap,terrier,hamster,leash,tabby,"
             "fetch,rabbit,beagle,aquarium"),
    "work": (3, 0.30, "office,conference,meeting,colleagues,desk,laptop,keynote,workshop,team,"
             "whiteboard,badge,panel,startup,slides,lecture,graduation"),
    "stage": (5, 0.15, "concert,live,band,festival,stage,guitar,singer,crowd,drums,theatre,"
              "orchestra,encore,jazz,spotlight,choir,opera"),
    "sport": (5, 0.12, "football,race,match,stadium,marathon,cycling,goal,tennis,skiing,rugby,"
              "finish line,referee,regatta,skateboard,podium,hockey"),
    "street": (4, 0.15, "street,parade,protest,market,people,carnival,busker,rally,commuters,"
               "banner,crosswalk,vendor,march,election,queue,fair"),
    "food": (6, 0.08, "food,dinner,cake,coffee,recipe,bread,restaurant,soup,baking,noodles,"
             "café,salad,cheese,kitchen,dumplings,crème brûlée"),
    "land": (10, 0.03, "landscape,sunset,mountains,sky,lake,forest,clouds,river,snow,waterfall,"
             "valley,fog,glacier,dunes,fjord,meadow,canyon,aurora"),
    "wild": (8, 0.02, "nature,flower,bird,macro,wildlife,butterfly,heron,orchid,deer,moss,"
             "dragonfly,owl,fern,fungus,zoo,tulip,lichen,otter"),
    "city": (10, 0.03, "architecture,city,bridge,skyline,church,tower,castle,façade,harbour,"
             "cathedral,ruins,skyscraper,alley,lighthouse,temple,plaza,arches,windmill"),
    "machines": (6, 0.03, "car,train,airplane,boat,tram,locomotive,motorcycle,airshow,ferry,"
                 "engine,tractor,railway,truck,helicopter,tank,crane"),
    "art": (6, 0.05, "art,graffiti,museum,sculpture,mural,painting,abstract,sign,texture,mosaic,"
            "origami,pottery,typography,quilt,gallery,stencil"),
}  # fmt: skip
# Tags that say nothing of privacy.
NEUTRAL = (
    "2009,2010,canon,nikon,summer,winter,light,blue,red,night,black and white,travel,spring,"
    "autumn,50mm,bokeh,film,green,weekend,morning,flash,iphone,365,vintage,colour,london,tokyo,"
    "berlin,são paulo,zürich,toronto,sydney,lisbon,nairobi,mumbai,東京,москва,hdr,null,square"
)
# Tags that turn a scene's meaning around, and what they add to its log-odds.
TURNS = {
    "statue": -3.0, "stock photo": -3.0, "film still": -2.5, "advert": -2.5, "dolls": -2.5,
    "with my wife": 3.0, "our kids": 3.0, "my husband": 3.0, "at home": 1.5, "us": 2.0,
}  # fmt: skip


def _draw(tags: str, count: int, rng: np.random.Generator) -> list[str]:
    """`count` tags by Zipf's law, so that the last are too rare to be learnt from the sample."""
    names = tags.split(",")
    weights = 1 / np.arange(1, len(names) + 1)
    return rng.choice(names, min(count, len(names)), False, weights / weights.sum()).tolist()


def _mistype(tag: str, rng: np.random.Generator) -> str:
    at = int(rng.integers(len(tag)))
    forms = [tag, tag.title(), tag.replace(" ", ""), f"my{tag}", tag[:at] + tag[at + 1 :] or tag]
    return forms[rng.choice(len(forms), p=[0.78, 0.06, 0.08, 0.03, 0.05])]


def _photo(rng: np.random.Generator) -> tuple[list[str], bool]:
    scenes = list(SCENES.values())
    shares = np.array([scene[0] for scene in scenes]) / sum(scene[0] for scene in scenes)
    (_, chance, own), (_, _, other) = (scenes[i] for i in rng.choice(len(scenes), 2, p=shares))
    log_odds = np.log(chance / (1 - chance))
    tags = _draw(own, int(rng.geometric(0.4)) * (rng.random() > 0.05), rng)
    tags += _draw(other, int(rng.random() < 0.3), rng)
    tags += _draw(NEUTRAL, int(rng.poisson(1.8)) + (not tags), rng)
    if rng.random() < 0.15:
        tags.append(str(rng.choice(list(TURNS))))
        log_odds += TURNS[tags[-1]]
    written = [_mistype(str(tag), rng) for tag in rng.permutation(tags)]
    return written, bool(rng.logistic() < log_odds)


def sample_rows() -> list[list[str]]:
    """The sample's header and rows."""
    rng, rows = np.random.default_rng(0), [["id", "tags", "label", "source"]]
    for number in range(1, PHOTOS + 1):
        tags, private = _photo(rng)
        label = "private" if private else "public"
        rows.append([f"{number:04d}", ";".join(tags), label, "model-labelled"])
    return rows


if __name__ == "__main__":
    with SAMPLE.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(sample_rows())
