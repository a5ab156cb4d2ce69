"""The bird swarm: BSA, and OBSA's foraging (Eq. 8-12).

A bird's position has one number per appliance, in [1, positions + 1); its floor is the time
coefficient. The flock is flat, bird after bird, so that foraging is one vectorised loop.
"""

import numpy as np
from numpy import float32 as f32
from numpy import uint32 as u32
from numpy import uint64 as u64

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import vector_kernel

LENGTH = 10  # l_w, in minutes
FLIGHT_EVERY = 10  # FQ
FORAGING = 0.9  # the mean of P ~ U(0.8, 1), which is all that matters of it
TINY = 1e-9

# The flock's rows: position, next position, own best, the swarm's best, and the upper bound.
_X, _MOVED, _P, _G, _LIMIT = range(5)


@vector_kernel
def fly(
    load_w: Array,
    watts: Array,
    cost: Array,
    starts: Array,
    remainder: Array,
    warm: Array,
    seed: int,
    birds: int,
    iterations: int,
    patience: int,
    optimised: bool,
) -> tuple[Array, Array]:
    """The best time coefficients, and the best fitness at the start and after each iteration.

    See `Patterns` for the arrays. The first birds start at the rows of `warm`. The search stops
    after `patience` iterations with no gain. Without `optimised` it is plain BSA.
    """
    size = len(starts) - 1
    n = birds * size
    flock = np.empty((5, n), np.float32)
    x, moved, p, g, limit = flock[_X], flock[_MOVED], flock[_P], flock[_G], flock[_LIMIT]
    base, at = np.empty(n, np.uint32), np.empty(n, np.uint32)
    fitness, own = np.empty(birds, np.float32), np.empty(birds, np.float32)
    chosen = np.empty(birds, np.int64)
    streams = _streams(seed, 3 * n + 2 * birds)
    u = np.empty(len(streams), np.float32)
    draws, roles = u[: 3 * n].reshape(3, n), u[3 * n :].reshape(2, birds)
    target = np.empty((2, LENGTH), np.float32)
    for k in range(LENGTH):
        is_known = not np.isnan(load_w[k])
        target[0, k], target[1, k] = load_w[k] if is_known else 0.0, is_known

    _draw(streams, u)
    for b in range(birds):
        own[b] = np.inf
        for d in range(size):
            i, positions = b * size + d, starts[d + 1] - starts[d] - LENGTH + 1
            base[i], limit[i] = starts[d], positions + 0.99
            moved[i] = p[i] = warm[b, d] + 0.5 if b < len(warm) else 1 + u[i] * positions

    curve = np.empty(iterations + 1)
    best = t = gained = 0
    while True:
        for i in range(n):
            x[i] = min(max(moved[i], f32(1)), limit[i])
            at[i] = base[i] + np.int32(x[i]) - 1
        _evaluate(target, watts, cost, remainder, at, size, fitness)
        for b in range(birds):
            if fitness[b] < own[b]:
                if t == 0 or fitness[b] < own[best]:
                    gained = t
                own[b] = fitness[b]
                best = b if own[b] < own[best] else best
                for i in range(b * size, (b + 1) * size):
                    p[i] = x[i]
        if gained == t:
            for b in range(birds):
                for d in range(size):
                    g[b * size + d] = p[best * size + d]
        curve[t] = own[best]
        if t == iterations or t - gained >= patience:
            break
        t += 1
        _draw(streams, u)

        if t % FLIGHT_EVERY == 0:
            _flight(flock, draws, roles, own, best, chosen)
        else:
            _forage(flock, draws, best * size, size, t / iterations, optimised)
            _keep_watch(flock, draws, roles, own, chosen)

    coefficients = np.empty(size, np.int64)
    for d in range(size):
        coefficients[d] = int(g[d])
    return coefficients, curve[: t + 1]


@vector_kernel
def _forage(flock: Array, u: Array, best: int, size: int, elapsed: float, optimised: bool) -> None:
    """Move every bird. The best one's numbers start at `best`; `elapsed` is t / t_max."""
    c = f32(2.5 - 2 * elapsed if optimised else 1.5)  # Eq. 9
    s = f32(3) - c
    least_w, range_w = f32(0 if optimised else 1), f32(0.9 if optimised else 0)  # Eq. 10
    for i in range(flock.shape[1]):
        x, p, g, w = flock[_X, i], flock[_P, i], flock[_G, i], least_w + range_w * u[2, i]
        flock[_MOVED, i] = w * x + (p - x) * c * u[0, i] + (g - x) * s * u[1, i]  # Eq. 11
    for i in range(best, best + size if optimised else best):
        flock[_MOVED, i] += f32(0.4) * (f32(1) - u[2, i]) * flock[_X, i]  # its w is 0.4 + 0.5 u


@vector_kernel
def _keep_watch(flock: Array, u: Array, roles: Array, own: Array, watchers: Array) -> None:
    """Some birds go towards the centre and to another bird's best, instead of foraging."""
    birds, size = len(own), flock.shape[1] // len(own)
    total, count = f32(TINY), 0
    for b in range(birds):
        total += own[b]
        watchers[count] = b
        count += roles[0, b] >= FORAGING
    for d in range(size):
        centre = f32(0)
        for b in range(birds):
            centre += flock[_X, u64(b * size + d)]
        for j in range(count):
            flock[_MOVED, u64(watchers[j] * size + d)] = centre / f32(birds)
    for j in range(count):
        b = watchers[j]
        k = int(roles[1, b] * (birds - 1))
        k = min(k + (k >= b), birds - 1)
        a1 = np.exp(-own[b] * f32(birds) / total)
        a2 = np.exp(min(np.sign(own[b] - own[k]) * own[k] * f32(birds) / total, f32(30)))
        for d in range(size):
            i = u64(b * size + d)
            x, centre, rival = flock[_X, i], flock[_MOVED, i], flock[_P, k * size + d]
            either_way = f32(2) * u[1, i] - f32(1)
            flock[_MOVED, i] = x + a1 * u[0, i] * (centre - x) + a2 * either_way * (rival - x)


@vector_kernel
def _flight(flock: Array, u: Array, roles: Array, own: Array, best: int, producers: Array) -> None:
    """The best bird produces, the worst scrounges, and the others toss a coin."""
    birds, size = len(own), flock.shape[1] // len(own)
    worst = count = 0
    for b in range(birds):
        worst = b if own[b] > own[worst] else worst
    for b in range(birds):
        roles[0, b] = b == best or (b != worst and roles[0, b] < 0.5)
        producers[count] = b
        count += int(roles[0, b])
    for b in range(birds):
        k = producers[int(roles[1, b] * count)]
        follow = f32(0.5) + f32(0.4) * u[2, b * size]  # FL
        for d in range(size):
            i = b * size + d
            x = flock[_X, i]
            if roles[0, b]:
                normal = (u[0, i] + u[1, i] + u[2, i] - f32(1.5)) * f32(2)  # near enough
                flock[_MOVED, i] = x * (f32(1) + normal)
            else:
                flock[_MOVED, i] = x + follow * (flock[_P, k * size + d] - x)


@vector_kernel
def _evaluate(
    target: Array, watts: Array, cost: Array, remainder: Array, at: Array, size: int, out: Array
) -> None:
    """Each bird's fitness, as `Patterns` defines it. `target` is the load, and which is known."""
    known = f32(0)
    for k in range(LENGTH):
        known += target[1, k]
    usual_w, stiffness = f32(remainder[0]), f32(remainder[1])
    for b in range(len(out)):
        r0 = r1 = r2 = r3 = r4 = r5 = r6 = r7 = r8 = r9 = squares = f32(0)  # stay in registers
        for d in range(size):
            h = np.int64(at[u64(b * size + d)])
            r0, r1, r2 = r0 + watts[h], r1 + watts[h + 1], r2 + watts[h + 2]
            r3, r4, r5 = r3 + watts[h + 3], r4 + watts[h + 4], r5 + watts[h + 5]
            r6, r7, r8 = r6 + watts[h + 6], r7 + watts[h + 7], r8 + watts[h + 8]
            r9, squares = r9 + watts[h + 9], squares + cost[h]
        modelled, total = (r0, r1, r2, r3, r4, r5, r6, r7, r8, r9), f32(0)  # Eq. 5
        for k in range(LENGTH):
            left = (target[0, k] - modelled[k]) * target[1, k]
            total += left
            squares += left * left
        mean = total / known
        level = stiffness * (mean - usual_w) ** 2 + (f32(1) - stiffness) * min(mean, f32(0)) ** 2
        out[b] = np.sqrt(max(squares - total * mean, f32(0)) + known * level)  # Eq. 12


@vector_kernel
def _streams(seed: int, count: int) -> Array:
    """States for `count` xorshift generators, from SplitMix64."""
    streams = np.empty(count, np.uint32)
    for i in range(count):
        z = (u64(seed) * u64(count) + u64(i + 1)) * u64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
        streams[i] = (z >> u64(32)) | u64(1)
    return streams


@vector_kernel
def _draw(streams: Array, out: Array) -> None:
    """One number in [0, 1) from each generator."""
    for i in range(len(streams)):
        s = streams[i]
        s = u32(s ^ (s << u32(13)))
        s = u32(s ^ (s >> u32(17)))
        streams[i] = s = u32(s ^ (s << u32(5)))
        out[i] = f32(np.int32(s >> u32(9))) * f32(2**-23)
