"""`GET /`. The server renders all of it, and the page's script only fetches that again."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import urlencode

from flask import Blueprint, Request, Response, request
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context as Variables
from markupsafe import Markup

from ebbtide.common.errors import BadInput
from ebbtide.dashboard import formats, stack
from ebbtide.dashboard.overview import Overview
from ebbtide.dashboard.query import Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import describe_error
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
    reader = Reader(context, stop)
    overview = Overview(reader, queue)
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(formats.FILTERS)
    templates.globals.update(link=_link, panel=_panel, scope=context.settings.watch_namespace)
    page.before_request(partial(guard, request))

    @page.get("/")
    def show() -> Response:
        if len(request.query_string) > _LONGEST_QUERY:
            raise BadInput(f"the query is longer than {_LONGEST_QUERY} characters")
        query = Query(request.args.to_dict())
        panels: Mapping[str, object]
        if "stack" in query.parameters:
            template, panels = "stack.html", stack.read(reader, _stack_in(query), query)
        else:
            template, panels = "overview.html", overview.read(query)
        html = templates.get_template(template).render(panels, query=query.parameters)
        return Response(html.encode(errors="replace"), headers={"Cache-Control": "no-store"}, mimetype="text/html")

    @page.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return page


def _stack_in(query: Query) -> Ref:
    namespace, _, name = query.get("stack").partition("/")
    if not (namespace and name):
        raise BadInput("name a Stack like ?stack=NAMESPACE/NAME")
    if run := query.get("run"):
        UPDATE.ref(namespace, run)  # Refuses a bad name.
    return STACK.ref(namespace, name)


@pass_context
def _panel(variables: Variables, name: str) -> Markup:
    """Anyone who may write an object has a say in a panel, and must not be able to take the page down."""
    try:
        return Markup(variables.environment.get_template(f"overview/{name}.html").render(variables.get_all()))
    except Exception as error:
        return Markup('<section><p class="note soft">{}: {}</p></section>').format(name.title(), describe_error(error))


def _link(**changes: object) -> str:
    """To this page, with these parameters changed. One that is empty is left out."""
    return "?" + urlencode({key: value for key, value in (request.args.to_dict() | changes).items() if value}, safe="/")
