"""What finding alike records costs as a store grows, in CPU time. Run it as `python -m benchmarks.tidy SIZE`.

The store is filled in ten steps. If there is no pass over all pairs, a record costs about as much in the last as in the
first. It uses no embedding model unless `--model` is given, since embedding 100,000 records takes half an hour.
"""

import argparse
import io
import json
import time
from itertools import islice

from benchmarks.quality.rig import Rig
from benchmarks.speed.corpus import records
from memdesk.cli.invocation import Invocation
from memdesk.cli.main import run
from memdesk.config.caller import Caller
from memdesk.curate.pairs import compare_new
from memdesk.runtime.runtime import Runtime


class NoJobs:
    in_process = True

    def start(self, *_: object) -> None:
        pass

    repeat = start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int)
    parser.add_argument("--model", action="store_true")
    given = parser.parse_args()
    with Rig("memdesk", **({} if given.model else {"embedding_model": "off"})) as rig:
        rig.run("index")
        rig.run("service", "stop")
        caller, runtime = Caller(rig.env, rig.repo), Runtime(rig.home, NoJobs())

        def timed(*words: str, stdin: str = "") -> str:
            out, start = io.StringIO(), time.process_time()
            assert run(Invocation(caller, out, out, io.BytesIO(stdin.encode()), runtime=runtime), list(words)) == 0
            return f"{words[0]}: {1000 * (time.process_time() - start):,.0f} ms, {out.getvalue().splitlines()[-1][:60]}"

        workspace, made, step = runtime.for_folder(caller), records(given.size), given.size // 10
        for size in range(step, given.size + 1, step):
            timed("import", "-", stdin="".join(json.dumps(one) + "\n" for one in islice(made, step)))
            runtime.indexed(workspace).embed_waiting()
            start = time.process_time()
            compare_new(runtime, workspace)
            print(f"{size:>8,} records: {1000 * (time.process_time() - start) / step:.2f} ms a new record", flush=True)
        for text in ("Always open pull requests as drafts.", "Never open pull requests as drafts."):
            print(timed("remember", text))
        print(timed("tidy"), timed("tidy"), sep="\n")
        runtime.close()


if __name__ == "__main__":
    main()
