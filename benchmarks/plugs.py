"""What plugs do for their own appliances, and for the others.

    python benchmarks/plugs.py HOME.csv DAYS PLUG,... [PLUG,... ...] [--every MINUTES]

The home is real, with sub-meters. A model trains on its first DAYS, and the rest is scored.
Cells are misassigned energy in percent, live / settled / revised.
"""

import argparse
from pathlib import Path

import numpy as np

from wattsplit.importing.homes import read_home
from wattsplit_models import minutes as m
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
from wattsplit_models.plugs import with_plugs
from wattsplit_models.revision import revise
from wattsplit_models.training import train


def split(model, test, plugs, every):
    """Each stage's watts, by appliance. A plug reports its watts once in `every` minutes."""
    model, reported = with_plugs(model, plugs), np.arange(len(test.minutes)) // every * every
    plug_w = [test.power_w[reported, test.names.index(name)] for name in plugs]
    live, settled = decode(model, np.column_stack([test.minutes, *plug_w]))
    stages = live, settled, revise(model, live.minutes)
    return [dict(zip(model.names, each.estimate[:, :, WATTS].T, strict=True)) for each in stages]


def errors(stages, test, names):
    truth_w = test.power_w[:, [test.names.index(name) for name in names]].T
    missed = (np.nansum(abs([stage[name] for name in names] - truth_w)) for stage in stages)
    return " / ".join(f"{100 * each / np.nansum(truth_w):.1f}" for each in missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("days", type=int)
    parser.add_argument("plugs", nargs="+", type=lambda text: text.split(","))
    parser.add_argument("--every", type=int, default=1)
    args = parser.parse_args()
    home = read_home([args.home])
    is_test = home.minutes[:, m.TS] >= home.minutes[0, m.TS] + args.days * m.DAY_S
    test = home.rows(is_test)
    print("| Model | Plugs | Their own | The others, with no plug | The others, with these |")
    for title, model in ("Built-in", builtin_model()), ("Trained", train(home.rows(~is_test))):
        before = split(model, test, [], 1)
        for plugs in args.plugs:
            after = split(model, test, plugs, args.every)
            others = [name for name in test.names if name not in plugs]
            cells = [
                errors(after, test, plugs),
                *(errors(s, test, others) for s in (before, after)),
            ]
            print(f"| {title} | {', '.join(plugs)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
