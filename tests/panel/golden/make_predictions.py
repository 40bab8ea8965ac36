"""Write predictions.tsv from train.tsv and test.tsv, with Weka (Debian's package `weka`)."""

import re
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
WEKA = ["java", "-cp", "/usr/share/java/weka.jar"]


def save_as_arff(name, folder):
    table = pd.read_csv(HERE / f"{name}.tsv", sep="\t", dtype=str)
    features = [f"@attribute {feature} numeric" for feature in table.columns[1:]]
    head = [f"@relation {name}", "@attribute class {1,2,3,4}", *features, "@data"]
    path = Path(folder, f"{name}.arff")
    path.write_text("\n".join([*head, table.to_csv(header=False, index=False)]))
    return path


def predict(classifier, train, test):
    """Rows of text: the row's number, the true class, the predicted one, and the distribution."""
    options = ["-t", train, "-T", test, "-c", "first", "-p", "0", "-distribution"]
    printed = subprocess.check_output([*WEKA, classifier, *options], text=True)
    rows = re.findall(r"(\d+) +\d:(\d) +\d:(\d)[ +]+(\S+)", printed)
    return pd.DataFrame(rows, columns=["row", "class", "predicted", "distribution"])


with tempfile.TemporaryDirectory() as folder:
    files = [save_as_arff(name, folder) for name in ("train", "test")]
    smo = predict("weka.classifiers.functions.SMO", *files)
    ib1 = predict("weka.classifiers.lazy.IB1", *files)

# SMO's distribution is each class's share of the six one-against-one votes.
shares = smo["distribution"].str.replace("*", "").str.split(",", expand=True).astype(float)
votes = (6 * shares).round().astype(int).rename(columns=lambda at: f"smo_votes_{at + 1}")
parts = [
    smo[["row", "class"]],
    smo["predicted"].rename("smo"),
    votes,
    ib1["predicted"].rename("ib1"),
]
pd.concat(parts, axis=1).to_csv(HERE / "predictions.tsv", sep="\t", index=False)
