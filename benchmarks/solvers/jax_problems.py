"""The problems of gradbench.cc and control.cc, written in the same way in JAX."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp
from jax.scipy.special import logsumexp
from serving import Work

Array = Any
Function = Callable[..., Any]

HORIZON = 50
TIME_STEP = 0.02


def gaussian_mixture(
    alpha: Array, means: Array, log_diagonal: Array, lower: Array, x: Array
) -> Array:
    size = means.shape[1]
    positions = np.full((size, size), lower.shape[1])
    columns, rows = np.triu_indices(size, 1)
    positions[rows, columns] = np.arange(len(rows))
    q = jnp.pad(lower, ((0, 0), (0, 1)))[:, positions] + jax.vmap(jnp.diag)(jnp.exp(log_diagonal))
    y = (x[None] - means[:, None]) @ q.transpose(0, 2, 1)
    beta = (alpha + log_diagonal.sum(1))[:, None] - 0.5 * (y * y).sum(2)
    return logsumexp(beta, 0).sum() - len(x) * logsumexp(alpha) - 0.5 * (q * q).sum()


def reprojection_error(z: Array, feature: Array) -> Array:
    rotation, d = z[:3], z[11:14] - z[3:6]
    angle = jnp.sqrt((rotation * rotation).sum())
    axis, cosine = rotation / angle, jnp.cos(angle)
    along = (axis * d).sum() * (1 - cosine)
    turned = d * cosine + jnp.cross(axis, d) * jnp.sin(angle) + axis * along
    seen = jnp.where(angle > 0, turned, d + jnp.cross(rotation, d))
    u = seen[:2] / seen[2]
    s = (u * u).sum()
    return z[14] * (u * (1 + z[9] * s + z[10] * s * s) * z[6] + z[7:9] - feature)


def bundle(
    cameras: Array,
    points: Array,
    weights: Array,
    features: Array,
    camera_of: Array,
    point_of: Array,
) -> Array:
    z = jnp.concatenate([cameras[camera_of], points[point_of], weights[:, None]], 1)
    return jax.vmap(jax.jacrev(reprojection_error))(z, features)


def runge_kutta(slope: Function, y: Array, h: float) -> Array:
    k1 = slope(y)
    k2 = slope(y + h / 2 * k1)
    k3 = slope(y + h / 2 * k2)
    k4 = slope(y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def ode(steps: int, x: Array) -> Array:
    def slope(y: Array) -> Array:
        return x * jnp.pad(y[:-1], (1, 0), constant_values=1.0)

    def step(y: Array, _: None) -> tuple[Array, None]:
        return runge_kutta(slope, y, 2 / steps), None

    return lax.scan(step, jnp.zeros_like(x), length=steps)[0].sum()


def least_squares(x: Array, t: Array) -> Array:
    polynomial = x[-1]
    for j in range(len(x) - 2, -1, -1):
        polynomial = polynomial * t + x[j]
    return 0.5 * ((jnp.sign(t) - polynomial) ** 2).sum()


def spelled_out_logsumexp(x: Array) -> Array:
    largest = x.max()
    return largest + jnp.log(jnp.exp(x - largest).sum())


def kmeans(centroids: Array, points: Array) -> Array:
    def cost(c: Array) -> Array:
        squares = (points * points).sum(1, keepdims=True) + (c * c).sum(1)
        return (squares - 2 * points @ c.T).min(1).sum()

    gradient, curvature = jax.jvp(jax.grad(cost), (centroids,), (jnp.ones_like(centroids),))
    return gradient / curvature


def minimize(f: Function, start: Array, differentiate: Function) -> Array:
    slope = differentiate(f)

    def is_long(v: Array) -> Array:
        return jnp.sqrt((v * v).sum()) > 1e-5

    def attempt(x: Array, value: Array, gradient: Array, rate: Array, successes: Array) -> Array:
        y = x - rate * gradient
        new = f(y)
        return lax.cond(
            new < value,
            lambda: (y, new, slope(y), rate, successes + 1),
            lambda: (x, value, gradient, rate / 2, 0 * successes),
        )

    return lax.while_loop(
        lambda s: is_long(s[2]) & ((s[4] == 10) | is_long(s[3] * s[2])),
        lambda s: lax.cond(s[4] == 10, lambda: (*s[:3], 2 * s[3], 0 * s[4]), lambda: attempt(*s)),
        (start, f(start), slope(start), 1e-5, 0.0),
    )[0]


def miss(w: Array) -> Array:
    def potential(x: Array) -> Array:
        moved = lax.rsqrt(((x - jnp.array([10, 10 - w])) ** 2).sum())
        return moved + lax.rsqrt(((x - jnp.array([10.0, 0])) ** 2).sum())

    x, v = lax.while_loop(
        lambda s: (s[0] + 0.1 * s[1])[1] > 0,
        lambda s: (s[0] + 0.1 * s[1], s[1] - 0.1 * jax.grad(potential)(s[0])),
        (jnp.array([0.0, 8]), jnp.array([0.75, 0])),
    )
    return (x[0] - x[1] / v[1] * v[0]) ** 2


def saddle(start: Array) -> Array:
    def payoff(x: Array, y: Array) -> Array:
        return (x * x).sum() - (y * y).sum()

    def best_y(x: Array) -> Array:
        return minimize(lambda y: -payoff(x, y), start, jax.grad)

    best_x = minimize(lambda x: payoff(x, best_y(x)), start, jax.jacfwd)
    return jnp.concatenate([best_x, best_y(best_x)])


def cart_pole(force: Array, state: Array) -> Array:
    spin, sine, cosine = state[3], jnp.sin(state[1]), jnp.cos(state[1])
    mass = 1 + 0.1 * sine * sine
    push = force + 0.1 * sine * (0.5 * spin * spin + 9.81 * cosine)
    torque = -force * cosine - 0.05 * spin * spin * cosine * sine - 1.1 * 9.81 * sine
    return jnp.stack([state[2], spin, push / mass, torque / (0.5 * mass)])


def advance(state: Array, force: Array) -> Array:
    return runge_kutta(partial(cart_pole, force), state, TIME_STEP)


def stage(z: Array) -> Array:
    return advance(z[:4], z[4])


def stages(z: Array) -> Array:
    return z[: 5 * HORIZON].reshape(HORIZON, 5)


def defects(z: Array) -> Array:
    return jax.vmap(stage)(stages(z)) - z[4:].reshape(HORIZON, 5)[:, 1:]


def dense_shooting(z: Array, multipliers: Array) -> Array:
    hessian = jax.hessian(lambda z: z @ z + (multipliers * defects(z)).sum())
    return defects(z), jax.jacrev(defects)(z), hessian(z)


def block_shooting(z: Array, multipliers: Array) -> Array:
    hessians = jax.vmap(jax.hessian(lambda one, own: one @ one + own @ stage(one)))
    return defects(z), jax.vmap(jax.jacfwd(stage))(stages(z)), hessians(stages(z), multipliers)


def rollout(forces: Array, start: Array) -> Array:
    _, path = lax.scan(lambda state, force: (advance(state, force),) * 2, start, forces)
    return forces @ forces + (path**2).sum()


def tip(angles: Array) -> Array:
    transform = jnp.eye(4)
    for c, s in zip(jnp.cos(angles), jnp.sin(angles), strict=True):
        joint = [[c, 0, s, 0.1 * c], [s, 0, -c, 0.1 * s], [0, 1, 0, 0.3], [0, 0, 0, 1]]
        transform = transform @ jnp.array(joint)
    return transform[:3, 3]


def network(saved: dict[str, Array], x: Array, multipliers: Array) -> Array:
    def f(x: Array) -> Array:
        first = jnp.tanh(x @ saved["w1"] + saved["b1"])
        return jnp.tanh(first @ saved["w2"] + saved["b2"]) @ saved["w3"]

    return f(x), jax.jacrev(f)(x), jax.hessian(lambda x: multipliers @ f(x))(x)


def problem(name: str, saved: dict[str, Array]) -> Function:
    """Its parameters are named as the saved inputs are."""
    by_family: dict[str, Function] = {
        "gmm": jax.grad(gaussian_mixture, (0, 1, 2, 3)),
        "ba": bundle,
        "llsq": jax.grad(least_squares),
        "lse": jax.grad(spelled_out_logsumexp),
        "kmeans": kmeans,
        # By LU, since the expansion by minors takes JAX too long to compile.
        "det": jax.grad(lambda a: jnp.linalg.det(a.reshape(7, 7))),
        # JAX has no reverse mode through a while loop, so forward mode stands for both.
        "particle": lambda w: minimize(miss, w, jax.jacfwd),
        "saddle": saddle,
        "arm": lambda angles: (jax.vmap(tip)(angles), jax.vmap(jax.jacrev(tip))(angles)),
        "mlp": partial(network, saved),
        "floor": jax.grad(lambda x: x * x),
    }
    by_name: dict[str, Function] = {
        "ode_1000_100": jax.grad(lambda x: ode(100, x)),
        "ode_100000_10": jax.grad(lambda x: ode(10, x)),
        "cartpole_dense": dense_shooting,
        "cartpole_blocks": block_shooting,
        "rollout_gradient": jax.grad(rollout),
        "rollout_hessian": jax.hessian(rollout),
        "one_step": lambda z: (stage(z), jax.jacfwd(stage)(z)),
    }
    return by_name.get(name) or by_family[name.partition("_")[0]]


def prepare(name: str, saved: dict[str, Array]) -> tuple[Work, list[Array]]:
    """A call to time, which includes Python's dispatch, and its results."""
    jax.config.update("jax_enable_x64", val=True)
    jax.config.update("jax_cpu_enable_async_dispatch", val=False)
    function = problem(name, saved)
    arguments = [jnp.asarray(saved[key]) for key in inspect.signature(function).parameters]
    compiled = jax.jit(function)

    def work() -> object:
        return jax.block_until_ready(compiled(*arguments))

    return work, [np.asarray(result) for result in jax.tree.leaves(work())]
