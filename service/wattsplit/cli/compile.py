"""`wattsplit compile`."""


def command() -> None:
    from wattsplit.store.models import try_out
    from wattsplit_models.builtin import builtin_model
    from wattsplit_models.catalogue import builtin
    from wattsplit_models.discovery.search import discover
    from wattsplit_models.grid import Grid, Timing
    from wattsplit_models.minutes import POWER_W, TS
    from wattsplit_models.simulate import simulate_home
    from wattsplit_models.training import train

    try_out(builtin_model())
    home = simulate_home(days=3)
    Grid(Timing()).finish()  # for a file's plugs
    for engine in ("hybrid", "bphmm"):  # obsa has no kernel of its own
        try_out(train(home, engine, effort=0))
    discover(home.minutes[:, TS], home.minutes[:, POWER_W], home.power_w[:, :0], builtin())
