"""The HTTP routes that the page calls. A video is named by its key and a frame by its index."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from annotator import views
from annotator.desk import Desk
from annotator.doubt import Cue
from annotator.edits import AnyChange, Rewind
from annotator.exchange import zip_reviewed
from annotator.guard import Guard
from annotator.ledger import StaleError
from annotator.overview import QUEUE_FROM
from annotator.project import StorageError
from annotator.seat import Seat
from hotc_modal.errors import HotcError, NotFoundError, describe

router = APIRouter(prefix="/api")


async def _desk(request: Request) -> Desk:
    return request.app.state.desk


def _seat(request: Request, video: str) -> Seat:
    return request.app.state.desk.seat(video, request.user)


TheDesk = Annotated[Desk, Depends(_desk)]
TheSeat = Annotated[Seat, Depends(_seat)]
Index = Annotated[int, Query(ge=0)]
Revision = Annotated[int, Query(ge=-1, lt=2**62)]


def build_api(desk: Desk, reviewer: str, logins: Mapping[str, str] | None = None) -> FastAPI:
    """Give these routes behind the guard. With `logins`, each reviewer goes by the name that they log in with."""
    handlers: dict[Any, Any] = {HotcError: _explain, OSError: _explain, RequestValidationError: _explain_malformed}
    app = FastAPI(openapi_url=None, exception_handlers=handlers)
    app.state.desk = desk
    app.add_middleware(Guard, reviewer=reviewer, logins=logins)
    app.include_router(router)
    return app


async def _explain(request: Request, error: Exception) -> JSONResponse:
    """Answer with the error's one line. The page keeps an edit, and offers to retry it, only after a 5xx."""
    statuses = {StaleError: 409, NotFoundError: 404, StorageError: 503, HotcError: 400, OSError: 503}
    status = next(code for kind, code in statuses.items() if isinstance(error, kind))
    return JSONResponse({"detail": describe(error)}, status)


async def _explain_malformed(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own answer repeats the input. That fails, as a 500, where the input is NaN or half an emoji."""
    first = error.errors()[0]
    return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}"}, 422)


@router.get("/session")
def session(request: Request, desk: TheDesk) -> Any:
    """Say who is reviewing what."""
    return {"reviewer": request.user, "project": desk.project.path.name, "cues": list(Cue), "doubtful": QUEUE_FROM}


@router.get("/videos")
def videos(desk: TheDesk) -> Response:
    """List the videos, and the queue across them."""
    return JSONResponse(desk.listing.refresh())


@router.get("/video")
def video(desk: TheDesk, seat: TheSeat) -> Response:
    """Describe one video, with all its masks."""
    return JSONResponse({"video": desk.describe(seat), "changes": desk.changes(seat, -1)})


@router.get("/changes")
def changes(desk: TheDesk, seat: TheSeat, since: Revision) -> Response:
    """Give what propagations and other tabs have changed."""
    return JSONResponse(desk.changes(seat, since))


@router.get("/picture")
def picture(
    seat: TheSeat,
    frame: Index,
    bands: Annotated[tuple[int, ...], Query()] = (),
    like: Annotated[tuple[float, ...], Query()] = (),
) -> Response:
    """Give one view of one frame."""
    seat.check(frame)
    content = views.picture(seat.video, frame, bands, like)
    return Response(content, media_type="image/jpeg")


@router.get("/spectrum")
def spectrum(seat: TheSeat, frame: Index, x: Index, y: Index) -> Any:
    """Give one pixel's bands."""
    seat.check(frame)
    return views.cube(seat.video, frame)[min(y, seat.video.height - 1), min(x, seat.video.width - 1)].tolist()


@router.post("/look")
def look(seat: TheSeat, frame: Index, encode: bool = False) -> Any:
    """Give a frame's history, and with `encode` get the model ready for a click on it."""
    seat.check(frame)
    if encode:
        seat.assistant.prepare(seat.video, frame)
    with seat.project.read(seat.key) as ledger:
        return ledger.history(frame)


@router.post("/edit")
def edit(
    desk: TheDesk, seat: TheSeat, since: Revision, change: Annotated[AnyChange, Body(discriminator="kind")]
) -> Response:
    """Make one change. It is on disk before the answer leaves."""
    if isinstance(change, Rewind):
        desk.cancel(seat)
    return JSONResponse(change.apply(seat) | {"changes": desk.changes(seat, since)})


@router.post("/propagate")
def propagate(desk: TheDesk, seat: TheSeat, since: Revision, start: Index, end: Index) -> Response:
    """Start carrying the mask of `start` as far as `end`."""
    desk.propagate(seat, start, end)
    return JSONResponse({"changes": desk.changes(seat, since)})


@router.post("/cancel")
def cancel(desk: TheDesk, seat: TheSeat, since: Revision) -> Response:
    """Stop propagating, and keep the finished frames."""
    desk.cancel(seat)
    return JSONResponse({"changes": desk.changes(seat, since)})


@router.post("/export")
def export(desk: TheDesk) -> Response:
    """Give the reviewed frames as a zipped release."""
    return Response(zip_reviewed(desk.project), media_type="application/zip")
