"""The top-level help, and errors in the command line and the configuration."""

from pathlib import Path

from gate import plain

from .transcript import scenario


@scenario("main")
def usage(wheelfix):
    """Help"""
    wheelfix("--help")


@scenario("main")
def no_command(wheelfix):
    """A wheel with no command"""
    wheelfix(plain())


@scenario("main")
def unknown_command(wheelfix):
    """An unknown command, and a misspelled one"""
    wheelfix("tags", plain())
    wheelfix("chekc", plain())


@scenario("main")
def unknown_option(wheelfix):
    """A misspelled option, and an option of another command"""
    wheelfix("check", "--strcit", "demo.whl")
    wheelfix("check", "--keep-arch", "sm_90", "demo.whl")


@scenario("main")
def missing_value(wheelfix):
    """An option's value is missing"""
    wheelfix("--remove-needed", "--force", plain())
    wheelfix("--remove-needed", "", plain())
    wheelfix("--remove-needed", plain())
    wheelfix("check", "--plat")


@scenario("main")
def invalid_value(wheelfix):
    """An option's value is invalid"""
    for option, value in [
        ("--format", "xml"),
        ("--jobs", "many"),
        ("--max-size", "big"),
        ("--ignore", "rpaths"),
        ("--gpu-arch", "hopper"),
        ("--plat", "manylinux"),
    ]:
        wheelfix("check", option, value, plain())


@scenario("main")
def configuration(wheelfix):
    """Errors in the configuration: an unknown key, a wrong type, invalid TOML and a missing file"""
    for text in '[tool.wheelfix]\nexlude = ["libmpi*"]', '[tool.wheelfix.check]\nstrict = "yes"', "[tool.wheelfix":
        Path("pyproject.toml").write_text(text + "\n")
        wheelfix("check", "demo.whl")
    wheelfix("check", "--config", "absent.toml", "demo.whl")
