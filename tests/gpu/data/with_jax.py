"""Usage: with_jax.py training | LIBRARY EXTRA STRAYS"""

import ctypes
import sys

import jax
import jax.numpy as jnp

if sys.argv[1] == "training":

    def loss(weights, x):
        hidden = jax.nn.gelu(x @ weights[0])
        hidden = jax.nn.softmax(hidden @ hidden.T) @ hidden
        return jnp.mean(jnp.sort(hidden @ weights[1]) ** 2)

    step = jax.jit(lambda weights, x: jax.tree.map(lambda w, g: w - g / 99, weights, jax.grad(loss)(weights, x)))
    key = jax.random.key(0)
    weights = [jax.random.normal(key, (100, 200)), jax.random.normal(key, (200, 30))]
    for index in range(30):
        weights = step(weights, jax.random.normal(jax.random.fold_in(key, index), (77, 100)))
    # XLA makes a graph with children of this, and points their nodes at other arrays for each call.
    looped = jax.jit(
        jax.grad(lambda w: jax.lax.fori_loop(0, 4, lambda _, v: jnp.tanh(v @ w), jnp.ones((300, 300))).sum())
    )
    for _ in range(20):
        gradient = looped(jnp.ones((300, 300)) / 300)
    print(bool(jnp.isfinite(weights[0]).all() & jnp.isfinite(gradient).all()))
else:
    jax.ffi.register_ffi_target("increment", jax.ffi.pycapsule(ctypes.CDLL(sys.argv[1]).Increment), platform="CUDA")
    call = jax.ffi.ffi_call("increment", jax.ShapeDtypeStruct((1000,), jnp.float32))
    result = jax.jit(lambda x: call(jnp.sin(x), extra=int(sys.argv[2]), strays=sys.argv[3] == "yes"))(jnp.zeros(1000))
    print(float(result.sum()))
