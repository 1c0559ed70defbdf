"""``ferlearn train``: fit a recipe on a whole data set, and save the model."""

import argparse
import sys
from pathlib import Path

from .evaluate import print_contents


def add_parser(commands: argparse._SubParsersAction) -> argparse.ArgumentParser:
    """Register the command and its arguments."""
    parser = commands.add_parser("train", help="fit a recipe on a whole data set, and save it")
    add_argument = parser.add_argument
    add_argument("data", help="a data set's name, or the path of a directory or table")
    add_argument(
        "--recipe",
        required=True,
        metavar="NAME",
        help="a name from `ferlearn evaluate --help`, or module:function",
    )
    add_argument(
        "--output",
        required=True,
        type=Path,
        metavar="MODEL",
        help="the file to write, such as smiles.ferlearn; only an earlier model is replaced",
    )
    add_argument("--backbone", metavar="NAME", help="a deep recipe's network (default: resnet18)")
    add_argument("--frames", action="store_true", help="use every frame of a clip, not its apex")
    add_argument("--layout", help="a directory's levels, such as subject/label or label/subject")
    add_argument(
        "--align",
        action=argparse.BooleanOptionalAction,
        help="align a directory's images, or load them as they are (default: align whole photos)",
    )
    return parser


def run_command(options: argparse.Namespace) -> int:
    """Run the command, and return its exit code."""
    from ..datasets.load import load_dataset
    from ..evaluation.evaluate import as_pipeline
    from ..evaluation.recipes import recipe
    from ..inference.model import ExpressionModel
    from ..inference.persistence import check_model_path, save_model

    # Validate every argument before the data is loaded, which may take minutes.
    check_model_path(options.output)
    if options.backbone:
        pipeline = recipe(options.recipe, backbone=options.backbone)
    else:
        pipeline = as_pipeline(options.recipe)

    data = load_dataset(options.data, align=options.align, layout=options.layout)
    print_contents(data)
    model = ExpressionModel(pipeline, options.recipe).fit(data.frames() if options.frames else data)
    save_model(model, options.output)
    print(f"Wrote {options.output}", file=sys.stderr)
    return 0
