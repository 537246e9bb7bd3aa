"""Train on a Dask cluster. This one is two local processes; any other works the same way."""

import dask.array as da
from distributed import Client, LocalCluster

import hornbeam.dask as dxgb


def main() -> None:
    """Train with early stopping on rows that only the workers hold, and predict."""
    with LocalCluster(n_workers=2, dashboard_address=None) as cluster, Client(cluster) as client:
        rng = da.random.default_rng(0)
        X = rng.normal(size=(250_000, 10), chunks=(50_000, 10))
        y = X[:, 0] + da.sin(3 * X[:, 1]) + rng.normal(size=250_000, chunks=50_000) > 0

        dtrain = dxgb.DaskDMatrix(client, X[:200_000], y[:200_000])
        dvalid = dxgb.DaskDMatrix(client, X[200_000:], y[200_000:])
        params = {"objective": "binary:logistic", "eval_metric": "auc"}
        result = dxgb.train(
            client,
            params,
            dtrain,
            100,
            [(dvalid, "valid")],
            early_stopping_rounds=5,
            verbose_eval=5,
        )

        booster = result["booster"]
        print(f"Best AUC: {booster.best_score:.3f}, in round {booster.best_iteration}")
        probabilities = dxgb.predict(client, booster, X[200_000:])
        print(f"Accuracy: {((probabilities > 0.5) == y[200_000:]).mean().compute():.3f}")


# Worker processes import this file, and must not start clusters of their own.
if __name__ == "__main__":
    main()
