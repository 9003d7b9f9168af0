"""k-means, radial basis networks and the extrapolation score.

python benches/radial.py [lloyd] [whole_kmeans] [rbf_speed] [rbf_accuracy] [forgetting] [outside]
"""

import statistics
import sys
import time
from functools import partial
from itertools import islice

import numpy as np
from ogive import NeuralRegressor, RBFRegressor, kmeans
from reference_data import uci_splits
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_blobs
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from timing import row, run_sections, seconds, shape, smooth_data, table


def by_faiss(X, start, iterations):
    import faiss

    model = faiss.Kmeans(X.shape[1], len(start), niter=iterations, max_points_per_centroid=len(X))
    model.train(X, init_centroids=start)
    return model.assign(X)[0].sum(dtype=float)


def by_sklearn(X, start, iterations):
    return KMeans(len(start), init=start, max_iter=iterations, tol=0).fit(X).inertia_


def lloyd():
    table(
        "20 Lloyd iterations from one start",
        "Rows×columns×k",
        "dtype",
        "ogive, ms",
        "Best peer, ms",
        "Ratio",
        "Inertia over the peer's",
    )
    for rows, dims, k in ((100_000, 8, 100), (200_000, 32, 256)):
        for dtype in ("float64", "float32"):
            X = smooth_data(rows, dims, dtype)[0]
            ours = partial(kmeans, X, k, init=X[:k], max_iter=20, tol=0)
            peers = {"scikit-learn": by_sklearn} | (
                {"faiss": by_faiss} if dtype == "float32" else {}
            )
            best, name = min(
                (seconds(partial(peer, X, X[:k], 20)), name) for name, peer in peers.items()
            )
            taken, inertia = seconds(ours), ours().inertia / peers[name](X, X[:k], 20)
            row(
                shape(rows, dims, k),
                dtype,
                1e3 * taken,
                f"{1e3 * best:,.0f} ({name})",
                best / taken,
                f"{inertia:.5f}",
            )


def timed_over_seeds(inertia):
    time.sleep(0.3)
    start = time.perf_counter()
    mean = np.mean([inertia(seed) for seed in range(50)])
    return (time.perf_counter() - start) / 50, mean


def whole_kmeans():
    table(
        "k-means++ and Lloyd, mean of 50 seeds",
        "Data",
        "ogive, ms",
        "scikit-learn, ms",
        "Ratio",
        "Inertia over the peer's",
    )
    for name, X, k in (
        (
            "100 blobs, 50,000×16",
            make_blobs(50_000, 16, centers=100, cluster_std=3, random_state=0)[0],
            100,
        ),
        ("normal, 20,000×8, k=50", smooth_data(20_000, 8)[0], 50),
    ):
        ours = timed_over_seeds(lambda seed, X=X, k=k: kmeans(X, k, random_state=seed).inertia)
        theirs = timed_over_seeds(
            lambda seed, X=X, k=k: KMeans(k, random_state=seed).fit(X).inertia_
        )
        row(name, 1e3 * ours[0], 1e3 * theirs[0], theirs[0] / ours[0], f"{ours[1] / theirs[1]:.3f}")


def by_pipeline(X, y, fresh, k):
    centres = KMeans(k, random_state=0).fit(X).cluster_centers_
    ridge = Ridge(1e-3).fit(rbf_kernel(X, centres, gamma=1 / 8), y)
    return ridge.predict(rbf_kernel(fresh, centres, gamma=1 / 8))


def by_ogive(X, y, fresh, k):
    return (
        RBFRegressor(k, width=2, alpha=1e-3, random_state=0)
        .fit(X, y, validation=False)
        .predict(fresh)
    )


def rbf_speed():
    table(
        "RBF fit and predict",
        "Rows×inputs×centres",
        "ogive, ms",
        "KMeans + rbf_kernel + Ridge, ms",
        "Ratio",
        "Test RMSE over the peer's",
    )
    for rows, dims, k in ((2000, 5, 50), (20_000, 8, 100), (100_000, 10, 200)):
        (X, y), (fresh, truth) = smooth_data(rows, dims), smooth_data(rows, dims, seed=1)
        calls = [partial(fit, X, y, fresh, k) for fit in (by_ogive, by_pipeline)]
        (ours, theirs), errors = map(seconds, calls), [rmse(truth, call()) for call in calls]
        row(shape(rows, dims, k), 1e3 * ours, 1e3 * theirs, theirs / ours, errors[0] / errors[1])


def tuned_svr(X, y):
    """Tuned on at most 2,000 rows, then fitted to all."""
    model = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), SVR()), transformer=StandardScaler()
    )
    grid = {"C": [1, 10, 100, 1000], "gamma": [0.03, 0.1, 0.3, 1], "epsilon": [0.01, 0.1]}
    if len(y) > 2000:
        grid |= {"C": [1, 10, 100], "gamma": [0.03, 0.1, 0.3, 1, 3], "epsilon": [0.1]}
    grid = {f"regressor__svr__{name}": values for name, values in grid.items()}
    search = GridSearchCV(model, grid, cv=KFold(3, shuffle=True, random_state=0), n_jobs=-1)
    return search.fit(X[:2000], y[:2000]).best_estimator_.fit(X, y)


def rbf_accuracy():
    table(
        "Mean test RMSE on the first three UCI splits",
        "Data",
        "RBFRegressor",
        "Cross-validated SVR",
        "Ratio",
    )
    ratios = []
    for name in ("yacht", "energy", "concrete", "kin8nm", "power"):
        errors = [
            [
                rmse(truth, model.predict(fresh))
                for model in (RBFRegressor(random_state=0).fit(X, y), tuned_svr(X, y))
            ]
            for X, y, fresh, truth in islice(uci_splits(name), 3)
        ]
        ours, theirs = np.mean(errors, axis=0)
        ratios.append(ours / theirs)
        row(name, ours, theirs, ratios[-1])
    row("Geometric mean", "", "", statistics.geometric_mean(ratios))


def forgetting():
    table(
        "A million updates in one regime, forgetting=0.99",
        "Seconds",
        "Largest move in the other, of y's sd",
        "Error of a step left after 500 updates",
    )
    rng = np.random.default_rng(0)

    def draw(rows, shift):
        X = rng.uniform(-1, 1, (rows, 2)) + shift
        return X, np.sin(X[:, 0]) + X[:, 1] ** 2 / 50 + 0.02 * rng.standard_normal(rows)

    (near, near_y), (far, far_y) = draw(500, 0), draw(500, 8)
    y = np.append(near_y, far_y)
    model = RBFRegressor(forgetting=0.99, random_state=0).fit(np.vstack([near, far]), y)
    before, start = model.predict(far), time.perf_counter()
    model.partial_fit(*draw(1_000_000, 0))
    taken, moved, settled = (
        time.perf_counter() - start,
        np.abs(model.predict(far) - before).max(),
        model.predict(near),
    )
    X, later = draw(500, 0)
    row(
        taken,
        f"{moved / y.std():.2%}",
        f"{rmse(model.partial_fit(X, later + 1).predict(near), settled + 1):.1%}",
    )


def outside():
    table(
        "Rows flagged, 20 seeds",
        "Training rows",
        "Data",
        "Fresh rows, mean",
        "Fresh rows, worst seed",
        "Rows in the hole, mean",
    )
    rng = np.random.default_rng(0)

    def ring(rows):
        angle = rng.uniform(0, 2 * np.pi, rows)
        return np.column_stack([np.cos(angle), np.sin(angle)]) * rng.normal(1, 0.1, (rows, 1))

    def clusters(rows):
        return rng.standard_normal((rows, 5)) + np.outer(rng.choice([-6, 6], rows), np.eye(5)[0])

    def correlated(rows):
        X = rng.standard_normal((rows, 5))
        X[:, 1] = 0.99 * X[:, 0] + np.sqrt(1 - 0.99**2) * X[:, 1]
        return X

    for rows in (200, 2000):
        for draw, hole in ((ring, [0, 0]), (clusters, [0] * 5), (correlated, [0.7, -0.7, 0, 0, 0])):
            models = [
                NeuralRegressor((), random_state=seed).fit(draw(rows), np.arange(rows))
                for seed in range(20)
            ]
            fresh = [np.mean(model.extrapolation(draw(10_000)) > 1) for model in models]
            holes = [
                model.extrapolation(rng.normal(hole, 0.1, (500, len(hole)))) > 1 for model in models
            ]
            row(
                rows,
                draw.__name__,
                *(f"{share:.1%}" for share in (np.mean(fresh), max(fresh), np.mean(holes))),
            )


if __name__ == "__main__":
    run_sections([lloyd, whole_kmeans, rbf_speed, rbf_accuracy, forgetting, outside], sys.argv[1:])
