"""Commands for clusters and for the store."""

import sys
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal
from rich.table import Column, Table

import egocast
from egocast.cli.common import AsJSON, Overrides, answer, app
from egocast.cli.display import console, show_lines

if TYPE_CHECKING:
    from egocast.api.cleaning import Holdings
    from egocast.api.diagnosis import Diagnosis
    from egocast.api.submitting import Submission
    from egocast.runtime.jobs import ClusterJob

Address = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="Ray's dashboard. Unset, RAY_API_SERVER_ADDRESS or port 8265 here."
    ),
]
JobId = Annotated[str, typer.Argument(metavar="ID", help="What `submit` printed.")]
Follow = Annotated[bool, typer.Option("--follow", "-f", help="Show its log until it ends.")]

jobs = typer.Typer(help="Follow the jobs on a cluster.", no_args_is_help=True)
app.add_typer(jobs, name="jobs")


@dataclass(frozen=True)
class _Listing:
    jobs: list["ClusterJob"]


@app.command()
def submit(
    job: Annotated[str, typer.Argument(metavar="JOB", help="A job or a sweep: a file, or a name.")],
    overrides: Overrides = None,
    *,
    address: Address = None,
    follow: Follow = False,
    as_json: AsJSON = False,
) -> None:
    """Send a job or a sweep to a cluster, which checks it before this returns."""
    work = partial(egocast.submit, job, overrides or (), address=address, follow=follow)
    answer(work, _show_submission, as_json=as_json)


@jobs.command("list")
def list_jobs(*, address: Address = None, as_json: AsJSON = False) -> None:
    """List them, the newest first."""
    answer(lambda: _Listing(egocast.jobs(address=address)), _show_jobs, as_json=as_json)


@jobs.command()
def logs(
    job_id: JobId, *, address: Address = None, follow: Follow = False, as_json: AsJSON = False
) -> None:
    """Show what one has printed. If it has failed, so does this."""
    show = partial(print, file=sys.stderr if as_json else sys.stdout, flush=True)
    work = partial(egocast.job_logs, job_id, address=address, follow=follow, show=show)
    answer(work, lambda _: None, as_json=as_json)


@jobs.command()
def stop(job_id: JobId, *, address: Address = None, as_json: AsJSON = False) -> None:
    """Stop one. Submitted again, it goes on from where it was."""
    work = partial(egocast.stop_job, job_id, address=address)
    answer(work, lambda job: show_lines(f"{job.id} has {job.status}."), as_json=as_json)


@app.command()
def doctor(
    *,
    address: Annotated[
        str | None, typer.Option(metavar="URL", help="A cluster's dashboard.")
    ] = None,
    as_json: AsJSON = False,
) -> None:
    """Report what this machine, or each node of a cluster, has and lacks."""
    answer(
        partial(egocast.doctor, address=address), _show_diagnosis, as_json=as_json
    ).raise_faults()


@app.command()
def store(
    *,
    clean: Annotated[bool, typer.Option("--clean", help="Remove what is unused.")] = False,
    as_json: AsJSON = False,
) -> None:
    """Show what EGOCAST_HOME holds, and how much of it no run or registered pipeline uses."""
    answer(partial(egocast.store, clean=clean), _show_holdings, as_json=as_json)


def _show_submission(sent: "Submission") -> None:
    show_lines(f"{sent.job_id} {'is' if sent.status == 'running' else 'has'} {sent.status}.")
    if sent.status == "running":
        show_lines(f"  egocast jobs logs {sent.job_id} --follow --address {sent.address}")


def _show_jobs(listing: _Listing) -> None:
    table = Table(Column("id", no_wrap=True), "name", "status", "started", "time", box=None)
    for job in listing.jobs:
        times = f"{job.started:%Y-%m-%d %H:%M}", str(timedelta(seconds=job.seconds))
        table.add_row(job.id, job.name, job.status, *times)
    console.print(table if listing.jobs else "No job has been sent to this cluster.")


def _show_diagnosis(diagnosis: "Diagnosis") -> None:
    for machine, findings in diagnosis.machines.items():
        console.print(machine, style="bold")
        for each in findings:
            style = "red" if each.is_fault else None
            console.print(f"  {each.topic:<10} {each.text}", style=style, soft_wrap=True)


def _show_holdings(holdings: "Holdings") -> None:
    titles = ("count", "size", "removed" if holdings.is_cleaned else "unused")
    table = Table(holdings.home, *(Column(title, justify="right") for title in titles), box=None)
    for kind, own in holdings.kinds.items():
        unused = decimal(own.unused_bytes) if own.unused_bytes else ""
        table.add_row(kind, f"{own.count:,}", decimal(own.bytes), unused)
    console.print(table)
    if not holdings.is_cleaned:
        show_lines(
            "", "Deleting a run in MLflow frees what it used; --clean removes what is unused."
        )
