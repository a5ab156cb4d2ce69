"""Makes the weights that ship, from simulated homes.

Each command writes checkpoints, by default over the shipped file. Sums differ between processors,
so expect like weights, not the same bytes.

builtin/live.model, from 77 million simulated minutes in about half an hour of one core:

    python -m pretraining live -o 1.model    # stopped after 8,000 of its 30,000 steps
    python -m pretraining live --start 1.model --steps 14000 --rate 0.003 --seed 1 -o 2.model
    python -m pretraining live --start 2.model --steps 10000 --rate 0.002 --seed 2
    python -m pretraining calibrate refit.csv:28 ukdale.csv:28 uci.csv:21

No real reading enters the network. Beside the calibration's four numbers, four were chosen on the
same real days, on planted appliances and on simulated homes: three weights of the Viterbi's
evidence, and 1.5 off the log odds that a car is charging. The shipped file has that taken off once,
whereas these commands carry it through the later runs, which learn to undo it. The first run had
slightly different figures for toasters, microwaves, heaters and chores.

hindsight/weights.npz, which needs `pip install -e '.[pretrain]'`:

    python -m pretraining hindsight --start earlier.npz

earlier.npz is the first weights.npz in the repository's history. A prototype with a narrower
simulator, which is not in the repository, made it: 49,000 steps of 32 homes by 4 days, in 8 minutes
on an H200. The command adds 1,100 steps of 6 homes by 60 hours, in 12 minutes of one core. It has
run neither on a GPU, nor from nothing for as many steps as the prototype.

judging/weights.npz, in a few minutes of one core:

    python -m pretraining judging

No real reading enters it either. docs/accuracy.md says what the real homes may have shaped.
"""
