"""Error against solar penetration, for both engines, with the panels metered and hidden.

python benchmarks/penetration.py HOME.csv [MORE.csv] [--plot penetration.png]

Each home is real, with sub-meters and no generation. Its panels and sky are simulated.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from wattsplit.importing.homes import read_home
from wattsplit_models import minutes as m
from wattsplit_models.decoder import decode
from wattsplit_models.scoring import measure
from wattsplit_models.simulate import Plant, add_generation
from wattsplit_models.training import train

PENETRATIONS = (0, 25, 100, 200, 300)  # generation, in percent of the home's energy
TRAINING_DAYS, DAYS = 18, 28
EFFORT = 0.45
COLOURS = {"hybrid": "#0072b2", "bphmm": "#d55e00"}


def sweep(path):
    """Each curve's live error in percent, at each penetration."""
    home = read_home([path])
    day = (home.minutes[:, m.TS] - home.minutes[0, m.TS]) // m.DAY_S
    home, is_training = home.rows(day < DAYS), day[day < DAYS] < TRAINING_DAYS
    w_per_kw = add_generation(home, Plant(1)).minutes[:, m.PV_W].mean()
    curves, plain_models = {}, {}
    for penetration in PENETRATIONS:
        plant = Plant(penetration / 100 * home.minutes[:, m.POWER_W].mean() / w_per_kw)
        metered, hidden = (add_generation(home, plant, metered=flag) for flag in (True, False))
        for engine in COLOURS:
            model = train(hidden.rows(is_training), engine, effort=EFFORT)
            # Metering gives the same load back, so the model without panels serves every size.
            plain = plain_models.setdefault(engine, model)
            for kind, used, seen in (("metered", plain, metered), ("hidden", model, hidden)):
                live = decode(used, seen.minutes[~is_training]).live
                on_w = np.array([appliance.on_w for appliance in used.appliances])
                error = measure(home.power_w[~is_training], live.estimate[:, :, 0], on_w).error
                curves.setdefault(f"{engine}, {kind}", []).append(error)
                if (engine, kind) == ("hybrid", "hidden"):
                    true_w = metered.minutes[~is_training, m.PV_W]
                    miss_w = np.nan_to_num(live.minutes[:, m.PV_W]) - true_w
                    for name, total_w in (("minutes", np.abs(miss_w)), ("total", miss_w)):
                        share = 100 * total_w.sum() / true_w.sum() if plant else np.nan
                        curves.setdefault(f"PV estimate, {name}", []).append(share)
    return curves


def plot(results, path):
    figure, axes = plt.subplots(1, len(results) + 1, figsize=(4 * len(results) + 4, 3.8))
    for place, (name, curves) in enumerate(results.items()):
        for engine, colour in COLOURS.items():
            for kind, style in (("metered", "--"), ("hidden", "o-")):
                label = f"{engine}, {kind}"
                axes[place].plot(PENETRATIONS, curves[label], style, color=colour, label=label)
        axes[place].set(title=f"Appliances in {name}", ylabel="Misassigned energy, live (%)")
        style = "os^d"[place % 4] + "-"
        axes[-1].plot(
            PENETRATIONS,
            curves["PV estimate, minutes"],
            style,
            color=str(place % 3 / 3),
            label=name,
        )
    axes[-1].set(title="The estimate of hidden PV", ylabel="Error by the minute (% of PV energy)")
    for axis in axes:
        axis.set(xlabel="Simulated PV (% of the home's energy)", xlim=(-10, 310))
        axis.set_ylim(0, 1.25 * axis.get_ylim()[1])
        axis.grid(alpha=0.3)
        axis.legend(ncols=2, loc="upper center", fontsize="small", frameon=False)
    figure.tight_layout()
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("homes", nargs="+", type=Path)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    results = {path.stem: sweep(path) for path in args.homes}
    for name, curves in results.items():
        print(f"{name:24}" + "".join(f"{penetration:7}%" for penetration in PENETRATIONS))
        for label, errors in curves.items():
            print(f"{label:24}" + "".join(f"{error:8.1f}" for error in errors))
    if args.plot:
        plot(results, args.plot)
