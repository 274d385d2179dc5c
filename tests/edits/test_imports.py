"""The missing import, with no other language server."""

import pytest

from support.project_typist import check_project

CASES = {
    "the project's own form, in its sorted place": """
--- app.py
import os

⟦→import numpy as np
⟧import yaml

x = «→np.array(1)»
--- other.py
import numpy as np
np.zeros(1)
""",
    "the standard library, below a docstring": '''
--- app.py
"""Doc."""⟦→

from pathlib import Path⟧

x = «→Path(".")»
''',
    "the member settles which datetime is meant": """
--- app.py
⟦→import datetime

⟧x = «→datetime.timedelta(1)»
--- other.py
from datetime import datetime
datetime.now()
""",
    "a definition that nothing imports yet joins its module's statement": """
--- shop/app.py
from .tax import ⟦→Rate, ⟧total

x = «→Rate()»
--- shop/__init__.py
--- shop/tax.py
class Rate: ...
def total(): ...
""",
    "two meanings that the project does not settle": """
--- app.py
x = «→Client()»
--- a.py
class Client: ...
--- b.py
class Client: ...
""",
    "names that need none": """
--- app.py
def f(json):
    return «→json.loads(len("os.path"))  # re.compile()»
""",
    "a wildcard may have brought the name": """
--- app.py
from tools import *
x = «→Path(".")»
""",
    "a word that is still being typed": """
--- app.py
Pathway = 1
x = «→Path»
""",
    "a name on a line of its own in a list": """
--- app.py
⟦→from pathlib import Path

⟧kinds = [
    «→Path»
]
""",
    "code does not import its tests": """
--- app.py
x = «→FakeClock()»
--- test_app.py
class FakeClock: ...
""",
    "an operator joins the others": """
--- src/app.ts
import { filter, ⟦→map, ⟧of } from 'rxjs';

of(1).pipe(«→map(String)»);
--- src/other.ts
import { map } from 'rxjs';
""",
    "a relative path is written for this file, in its quotes": """
--- src/deep/app.ts
⟦→import { Box } from "../model/box"
⟧import { a } from "./a"

new «→Box(a)»
--- src/deep/a.ts
export const a = 1;
--- src/model/box.ts
export class Box {}
""",
    "a module that the file imports passes the name on": """
--- src/app.ts
import { a⟦→, box⟧ } from './internal';

«→box(a)»;
--- src/internal.ts
export * from './box';
export const a = 1;
--- src/box.ts
export function box() {}
""",
    "a global of the same name": """
--- src/app.ts
«→fetch(url)»;
--- src/uses.ts
fetch('/');
--- src/mock.ts
export function fetch() {}
""",
    "Go's list": """
--- main.go
package main

import (
	"fmt"
	⟦→"os"
	⟧"strings"
)

func main() { fmt.Println(strings.Join(«→os.Args», "")) }
--- other.go
package main

import "os"

var name = os.Args[0]
""",
}


@pytest.mark.parametrize("case", CASES)
def test_an_import_is_offered_only_where_it_is_settled(case, tmp_path):
    check_project(tmp_path, CASES[case])
