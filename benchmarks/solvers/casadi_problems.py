"""The problems of control.cc on CasADi's interpreter.

CasADi stores a matrix by columns, so each function gives the transposes of our results.
"""

from typing import Any

import casadi as ca
import numpy as np
from serving import Work

Expression = Any
Inputs = dict[str, Expression]  # By the name of the saved array.
Problem = tuple[Inputs, list[Expression]]

HORIZON = 50
TIME_STEP = 0.02


def cart_pole(state: Expression, force: Expression) -> Expression:
    spin, sine, cosine = state[3], ca.sin(state[1]), ca.cos(state[1])
    mass = 1 + 0.1 * sine * sine
    push = force + 0.1 * sine * (0.5 * spin * spin + 9.81 * cosine)
    torque = -force * cosine - 0.05 * spin * spin * cosine * sine - 1.1 * 9.81 * sine
    return ca.vertcat(state[2], spin, push / mass, torque / (0.5 * mass))


def advance(state: Expression, force: Expression) -> Expression:
    k1 = cart_pole(state, force)
    k2 = cart_pole(state + TIME_STEP / 2 * k1, force)
    k3 = cart_pole(state + TIME_STEP / 2 * k2, force)
    k4 = cart_pole(state + TIME_STEP * k3, force)
    return state + TIME_STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def function_of(inputs: list[Expression], results: list[Expression]) -> Expression:
    return ca.Function("f", inputs, results, {"cse": isinstance(inputs[0], ca.SX)})


def dense_shooting() -> Problem:
    """Written naively: CasADi finds the sparsity, and computes only what is not zero."""
    z, multipliers = ca.SX.sym("z", 5 * HORIZON + 4), ca.SX.sym("m", 4 * HORIZON)
    starts = range(0, 5 * HORIZON, 5)
    defects = ca.vertcat(*(advance(z[i : i + 4], z[i + 4]) - z[i + 5 : i + 9] for i in starts))
    hessian = ca.hessian(ca.sumsqr(z) + ca.dot(multipliers, defects), z)[0]
    return {"z": z, "multipliers": multipliers}, [defects, ca.jacobian(defects, z).T, hessian]


def sparse_shooting() -> Problem:
    """The nonzeros by columns, with the upper triangle of the Hessian."""
    inputs, (defects, jacobian, hessian) = dense_shooting()
    return inputs, [defects, jacobian.T.nz[:], ca.triu(hessian).nz[:]]


def block_shooting() -> Problem:
    one, own = ca.SX.sym("z", 5), ca.SX.sym("m", 4)
    y = advance(one[:4], one[4])
    blocks = [y, ca.jacobian(y, one).T, ca.hessian(ca.sumsqr(one) + ca.dot(own, y), one)[0]]
    z, multipliers = ca.MX.sym("z", 5 * HORIZON + 4), ca.MX.sym("m", 4, HORIZON)
    ends, jacobians, hessians = function_of([one, own], blocks).map(HORIZON)(
        ca.reshape(z[: 5 * HORIZON], 5, HORIZON), multipliers
    )
    defects = ends - ca.reshape(z[4:], 5, HORIZON)[1:, :]
    return {"z": z, "multipliers": multipliers}, [defects, jacobians, hessians]


def rollout(*, with_hessian: bool) -> Problem:
    start, forces = ca.SX.sym("x", 4), ca.SX.sym("u", HORIZON)
    state, cost = start, ca.sumsqr(forces)
    for k in range(HORIZON):
        state = advance(state, forces[k])
        cost += ca.sumsqr(state)
    result = ca.hessian(cost, forces)[0] if with_hessian else ca.gradient(cost, forces)
    return {"start": start, "forces": forces}, [result]


def one_step() -> Problem:
    z = ca.SX.sym("z", 5)
    y = advance(z[:4], z[4])
    return {"z": z}, [y, ca.jacobian(y, z).T]


def arm(poses: int) -> Problem:
    angles, transform = ca.SX.sym("q", 7), ca.SX.eye(4)
    for j in range(7):
        c, s = ca.cos(angles[j]), ca.sin(angles[j])
        joint = [[c, 0, s, 0.1 * c], [s, 0, -c, 0.1 * s], [0, 1, 0, 0.3], [0, 0, 0, 1]]
        transform = transform @ ca.blockcat(joint)
    results = [transform[:3, 3], ca.jacobian(transform[:3, 3], angles).T]
    if poses == 1:
        return {"angles": angles}, results
    batch = ca.MX.sym("q", 7, poses)
    return {"angles": batch}, list(function_of([angles], results).map(poses)(batch))


def network(saved: dict[str, Any]) -> Problem:
    x, multipliers = ca.MX.sym("x", 6), ca.MX.sym("m", 4)
    first = ca.tanh(ca.DM(saved["w1"].T) @ x + ca.DM(saved["b1"]))
    y = ca.DM(saved["w3"].T) @ ca.tanh(ca.DM(saved["w2"].T) @ first + ca.DM(saved["b2"]))
    hessian = ca.hessian(ca.dot(multipliers, y), x)[0]
    return {"x": x, "multipliers": multipliers}, [y, ca.jacobian(y, x).T, hessian]


def least_call() -> Problem:
    x = ca.SX.sym("x")
    return {"x": x}, [ca.gradient(x * x, x)]


def build(name: str, saved: dict[str, Any]) -> tuple[list[str], Expression]:
    """The names of the problem's inputs, and its function."""
    inputs, expressions = {
        "cartpole_dense": dense_shooting,
        "cartpole_sparse": sparse_shooting,
        "cartpole_blocks": block_shooting,
        "rollout_gradient": lambda: rollout(with_hessian=False),
        "rollout_hessian": lambda: rollout(with_hessian=True),
        "one_step": one_step,
        "arm_1": lambda: arm(1),
        "arm_1000": lambda: arm(1000),
        "mlp": lambda: network(saved),
        "floor": least_call,
    }[name]()
    return list(inputs), function_of(list(inputs.values()), expressions)


def dense_results(function: Expression, nonzeros: list[Any]) -> list[Any]:
    return [ca.DM(function.sparsity_out(i), x).full().T for i, x in enumerate(nonzeros)]


def prepare(name: str, saved: dict[str, Any]) -> tuple[Work, list[Any]]:
    """A call to time, which reads and writes buffers that are bound once, and its results."""
    inputs, function = build(name, saved)
    buffers, call = function.buffer()
    arguments = [np.array(saved[key], float).ravel() for key in inputs]
    nonzeros = [np.zeros(function.nnz_out(i)) for i in range(function.n_out())]
    for i, argument in enumerate(arguments):
        buffers.set_arg(i, argument.data)
    for i, result in enumerate(nonzeros):
        buffers.set_res(i, result.data)

    # The call holds only the addresses of these.
    def work(_alive: object = (function, buffers, arguments, nonzeros)) -> None:
        call()

    work()
    return work, dense_results(function, nonzeros)
