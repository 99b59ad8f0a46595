"""Say what this machine, or each host, can and cannot do, each lack with its remedy."""

import argparse
from dataclasses import asdict
from itertools import groupby

from linkmatrix.cli.options import add_engine_option, add_store_option, hosts_from, store_from
from linkmatrix.cli.output import print_json
from linkmatrix.errors import InfrastructureError
from linkmatrix.workflows.doctor import diagnose


def configure(parser: argparse.ArgumentParser) -> None:
    add_engine_option(parser)
    add_store_option(parser)


def execute(args: argparse.Namespace) -> int:
    abilities = diagnose(hosts_from(args), store_from(args))
    if args.json:
        print_json({"abilities": [asdict(ability) for ability in abilities]})
    else:
        for host, of_host in groupby(abilities, lambda ability: ability.host):
            if args.hosts:
                print(f"host {host}" if host else "this machine")
            for ability in of_host:
                print(f"{'yes' if ability.ok else 'NO':4}{ability.name:12}{ability.detail}")
                if not ability.ok:
                    print(f"{'':16}remedy: {ability.remedy}")
    unusable = any(ability.essential and not ability.ok for ability in abilities)
    return InfrastructureError.exit_status if unusable else 0
