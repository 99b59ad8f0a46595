"""Say what this machine can and cannot do, each lack with its remedy."""

import argparse
from dataclasses import asdict

from linkmatrix.cli.options import add_engine_option, add_store_option, hosts_from, store_from
from linkmatrix.cli.output import print_json
from linkmatrix.errors import InfrastructureError
from linkmatrix.execute.diagnosis import diagnose


def configure(parser: argparse.ArgumentParser) -> None:
    add_engine_option(parser)
    add_store_option(parser)


def execute(args: argparse.Namespace) -> int:
    abilities = diagnose(next(iter(hosts_from(args).values())), store_from(args))
    if args.json:
        print_json({"abilities": [asdict(ability) for ability in abilities]})
    else:
        for ability in abilities:
            print(f"{'yes' if ability.ok else 'NO':4}{ability.name:12}{ability.detail}")
            if not ability.ok:
                print(f"{'':16}remedy: {ability.remedy}")
    unusable = any(ability.essential and not ability.ok for ability in abilities)
    return InfrastructureError.exit_status if unusable else 0
