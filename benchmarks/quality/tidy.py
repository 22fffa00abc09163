"""How many planted pairs `memdesk tidy` finds with no model, and how many false pairs it lists among real records.

    python -m benchmarks.quality.tidy SETS PLANTED.jsonl [--keywords]

SETS has a folder for each set, with `memories.jsonl`. A planted line has `set`, `how` (rewording, negation, number,
name, or none for a pair that only looks alike), `body`, perhaps `title`, and either `of`, the id of a real record, or
`old`, the text of a note. Every pair of real records that is listed counts as false.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from benchmarks.quality.rig import Json, Rig, read_jsonl


def score(real: list[Json], planted: list[Json], settings: dict[str, str]) -> Counter[str]:
    notes = [{"id": f"o{n}", "body": one["old"]} for n, one in enumerate(planted) if "old" in one]
    added = [{"id": f"p{n}", "title": one.get("title"), "body": one["body"]} for n, one in enumerate(planted)]
    with Rig("memdesk", **settings) as rig:
        path = rig.root / "records.jsonl"
        path.write_text("".join(json.dumps(one) + "\n" for one in (*real, *notes, *added)))
        rig.run("import", str(path))
        rig.run("index")
        names = {(one["body"]): one["id"] for one in (*real, *notes, *added)}
        ids = {one["id"]: names[one["body"]] for one in rig.json("list")}
        listed = {frozenset(map(ids.__getitem__, one["records"])): one["problem"] for one in rig.json("tidy")}
    real_ids = {one["id"] for one in real}
    counts = Counter({"real records": len(real), "false pairs": sum(pair <= real_ids for pair in listed)})
    for n, one in enumerate(planted):
        problem = listed.get(frozenset((f"p{n}", one.get("of", f"o{n}"))))
        if one["how"] == "none":
            counts.update({"look-alikes": 1, "look-alikes listed": bool(problem), "hidden": problem == "conflict"})
            continue
        right = problem == ("duplicate" if one["how"] == "rewording" else "conflict")
        for group in ("all", one["how"], "long" if "of" in one else "short"):
            counts.update({group: 1, f"{group} found": bool(problem), f"{group} right": right})
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path)
    parser.add_argument("planted", type=Path)
    parser.add_argument("--keywords", action="store_true", help="without the embedding model")
    given = parser.parse_args()
    planted, total = read_jsonl(given.planted), Counter[str]()
    for name in dict.fromkeys(one["set"] for one in planted):
        path = given.sets / name / "memories.jsonl"
        own = [one for one in planted if one["set"] == name]
        total.update(
            score(read_jsonl(path) if path.exists() else [], own, {"embedding_model": "off"} if given.keywords else {})
        )
    for group in ("rewording", "negation", "number", "name", "short", "long", "all"):
        print(f"{group:<10} {total[f'{group} found']} of {total[group]} found, {total[f'{group} right']} named rightly")
    print(f"{total['false pairs']} false pairs in {total['real records']} real records")
    print(f"{total['look-alikes listed']} of {total['look-alikes']} look-alikes listed, {total['hidden']} as conflicts")


if __name__ == "__main__":
    main()
