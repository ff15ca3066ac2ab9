"""`GET /`. The server renders all of it, and the page's script only fetches that again."""

import threading
from collections.abc import Callable
from functools import partial
from urllib.parse import urlencode

from flask import Blueprint, Request, Response, request
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context as Variables
from markupsafe import Markup

from ebbtide.common.errors import BadInput
from ebbtide.dashboard import words
from ebbtide.dashboard.board import Board, Look
from ebbtide.dashboard.reading import in_words
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.kube.kinds import Ref
from ebbtide.resources.kinds import STACK, UPDATE
from ebbtide.runtime.controller import Context
from ebbtide.runtime.queues import Queue

_LONGEST_QUERY = 2000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def status_page(
    context: Context[DashboardSettings], queue: Queue, guard: Callable[[Request], None], stop: threading.Event
) -> Blueprint:
    """Its watches end once `stop` is set."""
    page = Blueprint("status", __name__, static_folder="static", static_url_path="/static")
    board = Board(context, queue, stop)
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(words.FILTERS)
    templates.globals.update(link=_link, panel=_panel, scope=context.settings.watch_namespace)
    page.before_request(partial(guard, request))

    @page.get("/")
    def show() -> Response:
        if len(request.query_string) > _LONGEST_QUERY:
            raise BadInput(f"the query is longer than {_LONGEST_QUERY} characters")
        look = Look(request.args.to_dict())
        if "stack" in look.query:
            template, panels = "stack.html", board.stack(look, _stack_in(look))
        else:
            template, panels = "overview.html", board.overview(look)
        html = templates.get_template(template).render(panels, query=look.query)
        return Response(html.encode(errors="replace"), headers={"Cache-Control": "no-store"}, mimetype="text/html")

    @page.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return page


def _stack_in(look: Look) -> Ref:
    namespace, _, name = look.query["stack"].partition("/")
    if not (namespace and name):
        raise BadInput("name a Stack like ?stack=NAMESPACE/NAME")
    if run := look.query.get("run"):
        UPDATE.ref(namespace, run)
    return STACK.ref(namespace, name)


@pass_context
def _panel(variables: Variables, name: str) -> Markup:
    """Anyone who may write an object has a say in a panel, and must not be able to take the page down."""
    try:
        return Markup(variables.environment.get_template(f"{name}.html").render(variables.get_all()))
    except Exception as error:
        return Markup('<section><p class="note soft">{}: {}</p></section>').format(name.title(), in_words(error))


def _link(**changes: object) -> str:
    """To this page, with these parameters changed. One that is empty is left out."""
    return "?" + urlencode({key: value for key, value in (request.args.to_dict() | changes).items() if value}, safe="/")
