"""Time one system in a process of its own, with only the API that release 0.1.0 has too.

Each line of standard input is a JSON request [path, precision], which is answered with the seconds
that diarizing the file takes. The argument is "senko" or a pipeline directory; if that does not
exist, the bundled pipeline is saved there.
"""

import json
import os
import sys
import time
from functools import cache


@cache
def load_system(name, precision):
    if name == "senko":
        from senko import Diarizer

        # The first file is the warm-up. senko's own takes minutes, and compiles UMAP too, which
        # only recordings of 20 minutes or more use.
        return Diarizer(device="cpu", warmup=False, quiet=True).diarize
    import pyannote_birelnet as birelnet

    if not os.path.exists(name):
        birelnet.save(birelnet.load(device="cpu"), name)
    return birelnet.load(name, device="cpu", precision=precision)


replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # keeps the libraries' output out of the replies
for line in sys.stdin:
    path, precision = json.loads(line)
    diarize = load_system(sys.argv[1], precision)
    start_time = time.perf_counter()
    diarize(path)
    print(time.perf_counter() - start_time, file=replies, flush=True)
