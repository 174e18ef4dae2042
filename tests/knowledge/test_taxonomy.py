import pytest

from apphabit.errors import ApphabitError
from apphabit.knowledge.taxonomy import MAX_CATEGORIES, Taxonomy, group, leaf


def test_the_papers_taxonomy_has_nine_groups_and_27_leaves():
    taxonomy = Taxonomy.built_in("zhu2012")
    assert len(taxonomy) == 27
    assert len({group(category) for category in taxonomy.categories}) == 9
    assert sum(leaf(category) == "Others" for category in taxonomy.categories) == 9


@pytest.mark.parametrize("label", ["Game/Strategy", "game / STRATEGY", "Game > Strategy", "strategy"])
def test_a_category_is_found_however_it_is_typed(label):
    taxonomy = Taxonomy.built_in("zhu2012")
    assert taxonomy.categories[taxonomy.number(label)] == "Game/Strategy"


def test_underscores_and_composed_accents_do_not_split_a_category():
    assert len(Taxonomy.from_labels(["Social_Media", "social media", "M\u00fasica", "Mu\u0301sica"])) == 2


@pytest.mark.parametrize(("path", "parent"), [("A/B/C", "A/B"), ("A > C", "A"), ("C", "C")])
def test_groups_and_leaves(path, parent):
    assert (group(path), leaf(path)) == (parent, "C")


def test_a_repeated_leaf_needs_its_path():
    assert Taxonomy.built_in("zhu2012").find("Others") is None


def test_a_slip_gets_a_suggestion():
    with pytest.raises(ApphabitError, match="Did you mean 'Games/Strategy'"):
        Taxonomy.built_in().number("Games/Stratgy")


def test_a_groups_name_gets_its_categories_as_suggestions():
    with pytest.raises(ApphabitError, match="Did you mean 'Food/Delivery & Restaurants' or 'Food/Recipes'"):
        Taxonomy.built_in().number("food")


def test_heading_rows_and_repeats_are_not_leaves():
    rows = [("Game", "Play"), ("Game/Cards", None), ("game/cards", "Poker"), ("Work", None)]
    assert Taxonomy.from_paths(rows) == Taxonomy(("Game/Cards", "Work"), ("Poker", ""))


def test_labels_keep_their_commonest_spelling():
    assert Taxonomy.from_labels(["fun", "Fun", "Fun", "Social_Media"]).categories == ("Fun", "Social_Media")


@pytest.mark.parametrize(("size", "message"), [(1, "at least two"), (MAX_CATEGORIES + 1, "the limit is")])
def test_too_few_or_too_many_categories_are_refused(size, message):
    with pytest.raises(ApphabitError, match=message):
        Taxonomy.from_labels(map(str, range(size)))
