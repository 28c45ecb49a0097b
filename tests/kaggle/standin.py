"""A stand-in for kaggle.com on loopback, for the real CLI to talk to as its proxy."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

USER = "tester"
HOST = "http://localhost"


class StandIn(HTTPServer):
    """One method for each call of the API. What is in `answers` takes that method's place."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers = {}  # by call: an answer, an HTTP status, or a function of the request
        self.calls = []
        self.strays = []  # requests for any other host, all refused
        self.files = {}
        self.fetched = []
        self.broken = set()  # names of files that cannot be fetched
        self.uploads = []
        self.submissions = []
        self.code_submissions = []
        self.left = 5
        self.verdict = {"status": "COMPLETE", "publicScore": "0.28100"}
        self.notebooks = []
        self.states = ["COMPLETE"]  # one for each question; the last one stays
        self.output = {}
        self.log = ""

    def answer(self, call, request):
        self.calls.append(call)
        answer = self.answers[call] if call in self.answers else getattr(self, call)
        return answer(request) if callable(answer) else answer

    def DownloadDataFiles(self, request):
        return f"{HOST}/files/archive.zip"

    def StartSubmissionUpload(self, request):
        return {"token": "blob", "createUrl": f"{HOST}/upload"}

    def Upload(self, content):
        self.uploads.append(content)
        return {}

    def CreateSubmission(self, request):
        if not self.left:
            return 400
        self.left -= 1
        ref = 101 + len(self.submissions)
        self.submissions.append({"ref": ref, "description": request["submissionDescription"]})
        return {"message": "Successfully submitted", "ref": ref}

    def CreateCodeSubmission(self, request):
        self.code_submissions.append(request)
        return self.CreateSubmission(request)

    def GetSubmission(self, request):
        return self.submissions[int(request["ref"]) - 101] | self.verdict

    def ListSubmissions(self, request):
        return {"submissions": [sent | self.verdict for sent in reversed(self.submissions)]}

    def GetSubmissionLimits(self, request):
        return {"numAllowedNow": self.left}

    def SaveKernel(self, request):
        self.notebooks.append(request)
        version = sum(earlier["slug"] == request["slug"] for earlier in self.notebooks)
        return {"url": f"{HOST}/code/{request['slug']}", "versionNumber": version}

    def GetKernelSessionStatus(self, request):
        return {"status": self.states.pop(0) if len(self.states) > 1 else self.states[0]}

    def ListKernelSessionOutput(self, request):
        self.files |= self.output
        events = [{"stream_name": "stderr", "data": line} for line in self.log.splitlines(True)]
        files = [{"fileName": name, "url": f"{HOST}/files/{name}"} for name in self.output]
        return {"files": files, "log": json.dumps(events)}


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.startswith(f"{HOST}/"):
            self.server.strays.append(self.path)
            self.reply(502)
        elif self.command == "GET":
            name = unquote(self.path).partition("/files/")[2]
            self.server.fetched.append(name)
            self.reply(503 if name in self.server.broken else self.server.files.get(name, 404))
        elif self.command == "PUT":
            self.reply(self.server.answer("Upload", body))
        else:
            self.reply(self.server.answer(self.path.rpartition("/")[2], json.loads(body)))

    do_GET = do_POST = do_PUT = do_CONNECT = serve

    def reply(self, answer):
        """A status, an address to go to, bytes, JSON, or None to hang up."""
        if answer is None:
            return
        body = json.dumps(answer).encode() if isinstance(answer, dict) else answer
        body = body if isinstance(body, bytes) else b""
        self.send_response({int: answer, str: 302}.get(type(answer), 200))
        if isinstance(answer, str):
            self.send_header("Location", answer)
        self.send_header("Content-Type", "application/json" if type(answer) is dict else "text/csv")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def contents(folder):
    """Every file under a folder, relative to it."""
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
