"""The `skills` commands and their flags."""

from typing import Any

from ..app.options import COUNT, GROUPS
from .argument_helpers import add_command, checked

# Words that `skills run` does not know are the skill's arguments, so each flag that it gains takes a name from skills.
_SANDBOX_FLAGS = " ".join(f"--{o.name}" for o in GROUPS["sandbox"] if o.name not in ("python", "setup"))


def add_skill_commands(family: Any, may_repair: bool) -> None:
    """Unless it `may_repair`, `skills run` has no flags for a model, so a skill can have a `--price` of its own."""

    def named(name: str, handler: str, help: str, *groups: str, json: bool = False) -> Any:
        command = add_command(family, name, handler, help, "workspace", *groups, json=json)
        command.add_argument("name", metavar="NAME", help="the skill's name")
        return command

    add_command(family, "list", "skills.list_all", "list the skills", "workspace", json=True)
    named("show", "skills.show", "show a skill's page and code", json=True)
    named("new", "skills.new", "start a skill, in the workspace or the first --skills-dir")
    add = add_command(
        family, "add", "skill_add.add", "take skills from a folder or a git URL", "workspace", "sandbox", json=True
    )
    add.add_argument("source", metavar="SOURCE", help="a folder or a git URL that holds one skill or many")
    add.add_argument("--only", metavar="NAME", action="append", default=[], help="take just this skill; repeatable")
    add.add_argument("--ref", metavar="REF", default="", help="a branch, a tag or a full commit id")
    update = add_command(
        family,
        "update",
        "skill_add.update",
        "take added skills again from their sources",
        "workspace",
        "sandbox",
        json=True,
    )
    update.add_argument("names", metavar="NAME", nargs="*", help="the skills to update (default: all that were added)")
    for command in (add, update):
        command.add_argument("--dry-run", action="store_true", help="show what would happen, and change nothing")
        command.add_argument(
            "--replace", action="store_true", help="also replace a different or an edited skill, which is kept"
        )
    check = add_command(family, "check", "skill_check.check", "run skills' tests", "workspace", "sandbox", json=True)
    check.add_argument("names", metavar="NAME", nargs="*", help="the skills to check (default: all)")
    groups = ("sandbox", "model", "--attempts --max-steps --max-cost") if may_repair else (_SANDBOX_FLAGS,)
    run = named(
        "run", "skill_run.run", "call a skill with no agent; further words are its arguments", *groups, json=True
    )
    run.epilog = "A skill that calls a model also takes the flags for a model, --max-cost and --max-total-tokens."
    run.add_argument(
        "--repair",
        action="store_true",
        help="if it stops or fails, have a model fix it; allows model flags, --python and --setup",
    )
    run.add_argument("--accept-drift", action="store_true", help="run it even if its inputs have changed")
    for command in (add, update, check, run):
        command.add_argument(
            "--install-packages", action="store_true", help="install the packages that a skill declares, unasked"
        )
    confirm = named("confirm", "skill_confirm.confirm", "vouch for a skill", "sandbox")
    confirm.add_argument("--share-profile", action="store_true", help="put the profile of its inputs into its folder")
    named("history", "skills.history", "list a skill's versions", json=True)
    diff = named("diff", "skill_diff.diff", "compare two versions of a skill", json=True)
    diff.add_argument(
        "old", metavar="OLD", nargs="?", type=checked(COUNT), help="a version (default: the one before NEW)"
    )
    diff.add_argument("new", metavar="NEW", nargs="?", type=checked(COUNT), help="a later one (default: the newest)")
    named("revert", "skills.revert", "go back to an earlier version").add_argument(
        "to", metavar="VERSION", nargs="?", type=checked(COUNT), help="its number (default: the one before this)"
    )
    named("remove", "skills.remove", "move a skill out of the library")
