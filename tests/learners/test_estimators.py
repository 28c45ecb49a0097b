import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import rows

import swapstack
from swapstack import DenoisingAutoencoder, EmbeddingClassifier, EmbeddingRegressor
from swapstack.guess.frames import fit_schema, to_table
from swapstack.learners.embedding import Embedding
from swapstack.learners.neighbours import Neighbours
from swapstack.task.labels import Labels

SMALL = {"epochs": 6, "bags": 1, "learning_rate": 0.02, "merge_layers": (16,)}
EXCEPTIONS = {
    "check_methods_sample_order_invariance": "float32 products round by a row's place",
    "check_methods_subset_invariance": "float32 products round by the batch's size",
    "check_sample_weight_equivalence_on_dense_data": "repeated rows change the stopping rows",
}


@parametrize_with_checks(
    [
        EmbeddingClassifier(**SMALL),
        EmbeddingRegressor(**SMALL),
        DenoisingAutoencoder(hidden=(8,), epochs=1),
    ],
    expected_failed_checks=lambda estimator: EXCEPTIONS,
)
def test_scikit_learn_accepts_them(estimator, check):
    check(estimator)


def split(task="binary", seed=0):
    frame = rows(800, task, seed).drop(columns="id")
    return frame, frame.pop("y")


def test_embeddings_learn_and_come_back_from_disk():
    X, y = split()
    start = EmbeddingClassifier(["rooms"], epochs=1, learning_rate=1e-12).fit(X, y)
    model = EmbeddingClassifier(["rooms"], epochs=10).fit(X, y)
    joblib.dump(model, "model.joblib")
    back = joblib.load("model.joblib")
    for column, level in (("colour", "green"), ("shop", "s7"), ("rooms", "3")):
        assert (model.embedding(column) - start.embedding(column)).loc[level].abs().max() > 0.005
        assert back.embedding(column).equals(model.embedding(column))
    assert model.embedding("shop").shape[1] > model.embedding("colour").shape[1]
    np.testing.assert_array_equal(back.predict_proba(X), model.predict_proba(X))
    assert back.score(*split(seed=1)) > 0.8


@pytest.mark.parametrize("layers", [((), ()), ((8, 4), (16, 8, 4))])
def test_any_number_of_layers_learns_a_target_of_any_scale(layers):
    (X, y), (new, truth) = split("regression"), split("regression", 1)
    model = EmbeddingRegressor(fc_layers=layers[0], merge_layers=layers[1], epochs=20).fit(
        X, y * 1e6
    )
    assert model.score(new, truth * 1e6) > 0.5


def test_rows_unlike_any_in_fitting_get_sound_answers_and_are_not_changed():
    X, y = split()
    new = pd.DataFrame(
        {
            "size": [1e300, X["size"].max(), np.nan],
            "rooms": ["2", "2", None],
            "colour": "pink",
            "shop": None,
        }
    )
    before = new.copy()
    for method in (
        EmbeddingClassifier(**SMALL).fit(X, y).predict_proba,
        DenoisingAutoencoder(hidden=(8,), epochs=1).fit(X).transform,
    ):
        answers = method(new)
        assert np.isfinite(answers).all()
        np.testing.assert_allclose(answers[0], answers[1], atol=1e-6)
        np.testing.assert_allclose(method(new[::-1][:1])[0], answers[2], atol=1e-6)
    pd.testing.assert_frame_equal(new, before)


@pytest.mark.parametrize("loss", ["mse", "mse_bce", "manners"])
def test_the_autoencoders_features_carry_the_signal(loss):
    autoencoder = DenoisingAutoencoder(
        hidden=(32, 32), epochs=8, loss=loss, swap_rate=[0.1, 0.2, 0, 0.1]
    )
    pipeline = make_pipeline(autoencoder, LogisticRegression(max_iter=500)).fit(*split())
    assert autoencoder.loss_curve_[-1] < 0.75 * autoencoder.loss_curve_[0]
    assert len(autoencoder.get_feature_names_out()) == 64
    assert pipeline.score(*split(seed=1)) > 0.78


def test_a_misspelt_column_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'colour'"):
        EmbeddingClassifier(["color"]).fit(*split())


def test_levels_that_matter_only_together_are_learnt():
    X = pd.DataFrame(np.random.default_rng(0).integers(10, size=(3000, 2)), columns=["a", "b"])
    y = X.sum(axis=1) % 2
    model = EmbeddingClassifier(["a", "b"], epochs=10).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.95


@pytest.mark.parametrize("name", ["LightGBM", "Neighbours", "DaeNet", "DaeLightGBM"])
@pytest.mark.parametrize(("task", "least"), [("multiclass", 0.6), ("regression", 0.55)])
def test_each_built_in_kind_is_an_estimator(name, task, least):
    model = getattr(swapstack, name + ("Regressor" if task == "regression" else "Classifier"))(
        bags=1
    )
    if name.startswith("Dae"):
        model.set_params(autoencoder=DenoisingAutoencoder(hidden=(32, 32), epochs=3))
    model.set_params(**{"steps": 20} if hasattr(model, "steps") else {})
    assert model.fit(*split(task)).score(*split(task, 1)) > least


def test_an_alias_of_lightgbm_beats_our_default():
    model = swapstack.LightGBMClassifier(params={"min_child_samples": 150, "n_estimators": 3})
    trees = next(iter(model.fit(*split()).forests_)).boosters[0].trees_to_dataframe()
    assert trees["count"].min() > 100
    assert trees["tree_index"].max() == 2


def test_a_weight_of_zero_takes_a_rows_label_away():
    X, y = split("regression")
    weight = np.arange(len(y)) % 2
    for model in (swapstack.LightGBMRegressor(bags=2), swapstack.NeighboursRegressor(steps=10)):
        assert model.fit(X, y.where(weight == 1, 5000), weight).score(*split("regression", 1)) > 0.5


@pytest.mark.parametrize("fine_tune", [True, False])
def test_dae_net_starts_from_the_trained_autoencoder(fine_tune):
    X, y = split()
    autoencoder = DenoisingAutoencoder(hidden=(16, 16), epochs=3)
    still = {"epochs": 1, "learning_rate": 1e-9, "bags": 1, "fine_tune": fine_tune}
    model = swapstack.DaeNetClassifier(autoencoder=autoencoder, **still).fit(X, y)
    trained = dict(autoencoder.fit(X).encoder_.named_parameters())
    for name, weight in model.models_[0].network.encoder.named_parameters():
        torch.testing.assert_close(weight, trained[name], atol=1e-5, rtol=0)


def test_a_brief_embedding_network_follows_the_turns_of_a_single_column():
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 1))
    curve = x[:, 0] + np.sin(3 * x[:, 0])
    model = swapstack.EmbeddingRegressor(bags=1, epochs=4, patience=1, learning_rate=0.012)
    model.fit(x[:400], curve[:400] + random.normal(0, 0.3, 400))
    assert np.abs(model.predict(x[400:]) - curve[400:]).mean() < 0.15


def test_one_outlier_does_not_move_a_median():
    X = split()[0]
    table = to_table(fit_schema(X), X)
    y = np.append(1e9, 100 + 10 * X["rooms"][1:])
    for model in (Neighbours(steps=10), Embedding(epochs=10, learning_rate=0.02)):
        labels = Labels(y, "l1", 1, np.arange(len(y)) % 10)
        assert np.abs(model.fit(table, labels).predict(table)[1:, 0] - y[1:]).mean() < 5
