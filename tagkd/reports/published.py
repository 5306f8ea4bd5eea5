"""The two papers' own figures, which the reports show beside ours."""

from typing import NamedTuple


class F1(NamedTuple):
    """The mean and the deviation of each F1, as printed."""

    private: str
    public: str
    overall: str


class Ece(NamedTuple):
    """The expected calibration error, in %."""

    as_trained: float
    scaled: float


class Shares(NamedTuple):
    """An emotion's share among the tags of each class of photos, in %."""

    private: float
    public: float


# Zhao and Caragea's Table 1.
SCORES = {
    "bot": F1("0.613 ± 0.020", "0.901 ± 0.004", "0.831 ± 0.005"),
    "tagcnn": F1("0.629 ± 0.020", "0.903 ± 0.005", "0.839 ± 0.008"),
    "bert": F1("0.664 ± 0.014", "0.906 ± 0.003", "0.849 ± 0.005"),
    "tagcnn_kd": F1("0.654 ± 0.017", "0.906 ± 0.004", "0.847 ± 0.007"),
    "bert_kd": F1("0.681 ± 0.010", "0.907 ± 0.003", "0.855 ± 0.005"),
}
# Their Table 2.
CALIBRATION = {
    "tagcnn": Ece(2.30, 1.25),
    "tagcnn_kd": Ece(2.19, 0.91),
    "bert": Ece(11.07, 4.39),
    "bert_kd": Ece(8.45, 2.46),
}
# Their Table 3: F1 private under each attack.
ATTACKED_F1 = {
    "random": {"tagcnn": 0.958, "tagcnn_kd": 0.966, "bert": 0.976, "bert_kd": 0.996},
    "synonym": {"tagcnn": 0.875, "tagcnn_kd": 0.902, "bert": 0.939, "bert_kd": 0.962},
}
# Their Tables 4 and 6.
EMOTIONS = {
    "anger": Shares(1.7, 2.4),
    "anticipation": Shares(5.9, 6.4),
    "disgust": Shares(9.0, 5.9),
    "fear": Shares(11.0, 17.0),
    "joy": Shares(25.1, 23.0),
    "sadness": Shares(10.3, 10.0),
    "surprise": Shares(4.7, 6.1),
    "trust": Shares(32.3, 29.4),
    "negative": Shares(39.3, 44.3),
    "positive": Shares(60.7, 55.7),
}

# Abbasnejad et al.'s Table 2: for each count of labels, the accuracy in % of each of `CRITERIA`.
CRITERIA = ("entropy", "margin", "gradient", "least_confident", "variance", "random")
ACCURACY = {
    "cifar10": {
        150: (89.61, 87.17, 89.66, 87.19, 88.04, 88.21),
        600: (90.01, 88.75, 90.07, 88.62, 89.65, 89.25),
        900: (90.19, 89.01, 90.25, 88.71, 90.21, 89.68),
    },
    "caltech101": {
        505: (88.11, 87.19, 87.36, 86.82, 87.10, 84.23),
        2020: (89.42, 88.63, 89.26, 89.35, 88.51, 86.07),
        4040: (89.62, 89.42, 89.40, 89.28, 88.65, 85.76),
        5555: (89.57, 89.37, 89.48, 88.94, 88.92, 87.59),
    },
}
