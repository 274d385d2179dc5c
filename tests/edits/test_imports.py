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
    "CommonJS": """
--- a.js
const fs = require("fs");
«→helper(1)»;
module.exports = {};
--- b.js
export function helper() {}
""",
    "a browser's script": """
--- static/a.js
function go() { «→helper(1)»; }
--- src/b.js
export function helper() {}
""",
    "global declarations": """
--- g.d.ts
interface Window { u: «→User»; }
--- m.ts
export interface User {}
""",
    "another package's alias": """
--- p1/a.ts
export const x = «→cn(0)»;
--- p1/package.json
{}
--- p2/b.ts
import { cn } from "@/lib/utils";
""",
    "a folder of tests": """
--- app.py
x = «→Client()»
--- tests/helpers.py
class Client: pass
""",
    "a fixture": """
--- test_a.py
def test_x():
    «→client.get("/")»
--- conftest.py
import pytest
@pytest.fixture
def client(): pass
""",
    "Go's other rand": """
--- a.go
package a

import "fmt"

func F() { fmt.Println(«→rand.Intn(3)») }
--- b/b.go
package b
import "crypto/rand"
func G() { rand.Read(nil) }
--- go.mod
module m
""",
    "a package that lacks the member": """
--- a/a.go
package a
func F() { «→log.Printf("x")» }
--- log/log.go
package log
func Info() {}
--- b/b.go
package b
import "m/log"
func G() { log.Info() }
--- go.mod
module m
""",
    "another folder's internal package": """
--- a/a.go
package a

func F() { «→util.Do()» }
--- b/internal/util/u.go
package util
func Do() {}
--- go.mod
module m
""",
    "below the code that prepares for it": """
--- a.py
import django
django.setup()
from app.m import A⟦→, B⟧
x = «→B()»
--- app/m.py
class A: ...
class B: ...
""",
    "below a file's directive": """
--- a.py
# mypy: ignore-errors
⟦→
from pathlib import Path

⟧x = «→Path(".")»
""",
    "above a line's directive": """
--- a.ts
⟦→import { useState } from "react";
⟧// @ts-ignore
import z from "zzz";
export const x = «→useState(0)»;
--- b.ts
import { useState } from "react";
""",
    "a comment stays with its name": """
--- a.py
from typing import (
    List,  # why
)
⟦→from typing import Optional
⟧x: «→Optional[int]» = 1
""",
    "Node needs the ending": """
--- a.mjs
⟦→import { make } from "./m.mjs";

⟧«→make(1)»;
--- m.mjs
export function make() {}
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
