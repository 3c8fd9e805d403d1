"""Holds the linear algebra of JAX or CuPy, and so the stand-ins that they call, against NumPy's."""

import sys

import numpy as np

generator = np.random.default_rng(0)


def close(found, wanted):
    np.testing.assert_allclose(to_host(found), wanted, rtol=2e-3, atol=2e-3)


def adjoint(matrix):
    return np.conj(np.swapaxes(matrix, -1, -2))


def check_dense(dtype, batch):
    parts = generator.standard_normal((2, *batch, 7, 5))
    tall = (parts[0] + 1j * parts[1] if dtype is np.complex64 else parts[0]).astype(dtype)
    square, positive = tall[..., :5, :] + 3 * np.eye(5, dtype=dtype), adjoint(tall) @ tall
    close(xp.linalg.solve(xp.asarray(square), xp.asarray(positive)), np.linalg.solve(square, positive))
    close(xp.linalg.inv(xp.asarray(square)), np.linalg.inv(square))
    close(xp.linalg.det(xp.asarray(square)), np.linalg.det(square))
    close(xp.linalg.cholesky(xp.asarray(positive)), np.linalg.cholesky(positive))
    for found, wanted in zip(xp.linalg.qr(xp.asarray(tall)), np.linalg.qr(tall), strict=True):
        close(found, wanted)
    values, vectors = map(to_host, xp.linalg.eigh(xp.asarray(positive)))
    np.testing.assert_allclose(vectors * values[..., None, :] @ adjoint(vectors), positive, atol=1e-3)
    for matrix in tall, adjoint(tall):
        u, values, vh = map(to_host, xp.linalg.svd(xp.asarray(matrix), full_matrices=False))
        np.testing.assert_allclose(u * values[..., None, :] @ vh, matrix, atol=1e-3)


def check_sparse():
    from cupyx.scipy import sparse

    dense = np.triu(generator.standard_normal((6, 4))).astype(np.float32)
    rows, columns = (index[::-1].astype(np.int32) for index in np.nonzero(dense))
    listed = sparse.coo_matrix((xp.asarray(dense[rows, columns]), (xp.asarray(rows), xp.asarray(columns))), (6, 4))
    for matrix in sparse.csr_matrix(xp.asarray(dense)), listed.tocsr(), listed.tocsc():
        close(matrix @ xp.asarray(dense[0]), dense @ dense[0])
        close(matrix.T @ xp.asarray(dense), dense.T @ dense)
        close(matrix.toarray(), dense)


if sys.argv[1] == "jax":
    import jax.numpy as xp

    to_host = np.asarray
else:
    import cupy as xp

    to_host = xp.asnumpy
    check_sparse()
check_dense(np.float32, ())
check_dense(np.complex64, (3,))
print("ok")
