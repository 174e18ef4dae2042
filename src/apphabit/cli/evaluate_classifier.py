"""`apphabit evaluate-classifier`."""

from typing import Any

import click

from apphabit.classification.settings import FOLDS
from apphabit.cli.classify import METHOD, context_option, knowledge, knowledge_options
from apphabit.cli.options import log_options
from apphabit.cli.output import json_option, keep_inputs, print_json, print_table


@click.command(epilog="\b\nExample:\n  apphabit evaluate-classifier labelled.csv --method full --plot figure.png")
@click.argument("apps", metavar="APPS")
@click.option("--method", "methods", multiple=True, type=METHOD, help="A method to run. Without any, all run.")
@click.option("--folds", type=int, metavar="N", default=FOLDS, help="Folds of the cross-validation.")
@click.option("--row-folds", is_flag=True, help="An app's fold is its row number mod the number of folds.")
@click.option("--no-labels", is_flag=True, help="Classify by the categories' names alone.")
@click.option("--plot", "picture", metavar="FILE", help="Draw the paper's Figure 1, as .png, .svg or .pdf.")
@click.option("--predictions", metavar="FILE", help="Write each method's answer for each app.")
@json_option
@context_option
@knowledge_options
@log_options
def command(
    apps: str, picture: str | None, predictions: str | None, as_json: bool, reading: dict[str, Any], **options: Any
) -> None:
    """Cross-validate the classification methods.

    APPS is a table with app and category, and any of name, description and snippet.
    """
    from apphabit.api.classify import evaluate_classifier
    from apphabit.evaluation.classifier_plot import check_plot_path, plot
    from apphabit.tabular.writing import check_table_path, write_table

    for path, check in ((picture, check_plot_path), (predictions, check_table_path)):
        if path:
            check(path)
            keep_inputs(path, apps, options["log"], options["taxonomy"])
    evaluation = evaluate_classifier(apps, **knowledge(options), **reading)
    if picture:
        plot(evaluation.at_k, picture)
    if predictions:
        write_table(evaluation.predictions, predictions)
    if as_json:
        print_json(evaluation.to_dict())
        return
    rows = evaluation.summary.drop("apps").rename(lambda name: name.replace("_", " ")).to_dicts()
    print_table(rows, f"{evaluation.summary['apps'][0]:,} apps in {evaluation.categories} categories")
    click.echo()
    print_table(evaluation.at_k.to_dicts(), "At K")
