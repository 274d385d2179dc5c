"""Renames that reach closed files by the project's own imports, with no other language server."""

import pytest

from support.project_typist import check_project

CASES = {
    "every form of a Python import": """
--- shop/paths.py
def «route_of→path_of»(scope):
    return scope
--- shop/__init__.py
from .paths import ⟦route_of→path_of⟧
--- shop/views.py
from . import paths
from .paths import ⟦route_of→path_of⟧ as route
paths.⟦route_of→path_of⟧(route(1))
--- app.py
import shop.paths
from shop import ⟦route_of→path_of⟧
shop.paths.⟦route_of→path_of⟧(⟦route_of→path_of⟧(1))  # route_of
--- star.py
from shop.paths import *
⟦route_of→path_of⟧(1)
--- namesake.py
from elsewhere import route_of
route_of(1)
""",
    "a field by its owner's type": """
--- model.py
@dataclass
class Box:
    «size→weight»: int
--- use.py
import os
from model import Box
def total(box: Box, unknown):
    return box.⟦size→weight⟧ + Box(⟦size→weight⟧=1).⟦size→weight⟧ + unknown.size + os.stat(".").size
""",
    "a class in a type's string": """
--- model.py
class «Box→Crate»:
    pass
--- use.py
from typing import TypeVar
from model import ⟦Box→Crate⟧
T = TypeVar("T", bound="⟦Box→Crate⟧")
def make() -> "⟦Box→Crate⟧":
    print("Box")
""",
    "a file in which the new name is taken": """
--- model.py
def «load→read»():
    pass
--- free.py
from model import ⟦load→read⟧
⟦load→read⟧()
--- taken.py
from model import load
def use(read):
    return load(read)
""",
    "re-exports, namespaces and shorthands": """
--- src/size.ts
export function «sizeOf→weigh»(a: number) { return a; }
--- src/index.ts
export { ⟦sizeOf→weigh⟧ } from './size';
--- src/all.ts
export * from './index';
--- src/use.ts
import { ⟦sizeOf→weigh⟧ } from './all.js';
import * as sizes from './size';
const table = { ⟦sizeOf→sizeOf: weigh⟧, other: sizes.⟦sizeOf→weigh⟧(1) };
--- src/namesake.ts
import { sizeOf } from 'bytes';
sizeOf(1);
""",
    "a type and a value that share an import": """
--- errors.ts
export interface «Oops→Fault» extends Error {}
export const ⟦Oops→Fault⟧: { new (): ⟦Oops→Fault⟧ } = make();
--- use.ts
import { ⟦Oops→Fault⟧ } from './errors';
let error: ⟦Oops→Fault⟧ = new ⟦Oops→Fault⟧();
""",
    "the same, renamed at the value": """
--- errors.ts
export interface ⟦Oops→Fault⟧ extends Error {}
export const «Oops→Fault» = make();
--- use.ts
import { ⟦Oops→Fault⟧ } from './errors';
let error: ⟦Oops→Fault⟧ = new ⟦Oops→Fault⟧();
""",
    "a subclass has a field of the new name": """
--- a.py
class A:
    def __init__(self): self.«size→count» = 0
--- b.py
from a import A
class B(A):
    def inc(self):
        self.count = self.size + 1
""",
    "a subclass has a method of the new name": """
--- a.ts
export class A { «run→go»() {} }
--- b.ts
import { A } from "./a";
export class B extends A { go() { this.run(); } }
""",
    "a struct that embeds it has the new name": """
--- a.go
package a
type T struct{ «Size→Count» int }
--- b.go
package a
type U struct { T; Count int }
func F(u U) int { return u.Size + u.Count }
func (t T) Other() int { return t.Size }
--- go.mod
module m
""",
    "a subclass would come to override it": """
--- a.py
class A:
    def «run→go»(self): ...
--- c.py
from a import A
A().run()
--- b.py
from a import A
class B(A):
    def go(self): ...
""",
    "the module in between has the new name": """
--- a.py
def «load→read»(): pass
--- b.py
from a import load
def read(): return load()
--- c.py
from b import load
load()
""",
    "a wildcard brings the new name": """
--- a.py
def «load→read»(): pass
--- b.py
from a import load
from io2 import read
load(); read()
--- c.py
from io2 import read
read()
--- d.py
from a import *
from io2 import *
load(); read()
--- io2.py
def read(): pass
""",
    "a wildcard leaves the new name out": """
--- a.py
def «load→_load»(): pass
--- b.py
from a import *
load()
""",
    "a barrel has the new name": """
--- a.ts
export function «load→read»() {}
--- z.ts
export function read() {}
--- index.ts
export * from "./a";
export * from "./z";
--- c.ts
import { load } from "./index";
load();
""",
    "JSX would take the new name for a tag": """
--- a.tsx
export function «Button→button»() { return null }
--- b.tsx
import { Button } from "./a";
export const x = <Button />;
""",
    "a Go file imports the new name": """
--- a.go
package a
func «load→json»() {}
--- b.go
package a
import "encoding/json"
func F() { load(); json.Marshal(1) }
--- go.mod
module m
""",
    "Python would mangle the new name": """
--- a.py
class A:
    def «run→__run»(self): pass
--- b.py
from a import A
class B(A):
    def x(self): self.run()
A().run()
""",
    "a file of another ending": """
--- a.ts
export function «load→read»() {}
--- a.mjs
export function load() {}
--- b.mjs
import { load } from "./a.mjs";
load();
""",
    "a package hides the module": """
--- u.py
def «load→read»(): pass
--- u/__init__.py
def load(): pass
--- b.py
from u import load
""",
    "a static method and an instance's of one name": """
--- a.ts
export class A { static «make→create»() {} make() {} }
--- b.ts
import { A } from "./a";
new A().make();
""",
    "an override of another file's method": """
--- mail.py
from base import Base
class Mail(Base):
    def «send→post»(self): ...
class Fax(Base):
    def send(self): ...
--- base.py
class Base:
    def send(self): ...
""",
    "Go's packages": """
--- tax/tax.go
package tax

func «Rate→Share»() int { return 1 }
--- go.mod
module example.org/shop
--- tax/total.go
package tax

func Total() int { return ⟦Rate→Share⟧() }
--- main.go
package main

import "example.org/shop/tax"

func Rate() int { return tax.⟦Rate→Share⟧() }
""",
    "a name that Go would no longer export": """
--- tax/tax.go
package tax

func «Rate→share»() int { return 1 }
--- go.mod
module example.org/shop
--- main.go
package main

import "example.org/shop/tax"

var rate = tax.Rate()
""",
    "files that are not the user's to change": """
--- model.py
def «load→read»():
    pass
--- own.py
from model import ⟦load→read⟧
--- .gitignore
ignored.py
--- .foretypeignore
private.py
--- ignored.py
from model import load
--- private.py
from model import load
--- node_modules/tool/use.py
from model import load
--- model_pb2.py
from model import load
--- migration.py
# Generated by a tool.
from model import load
--- __generated__/use.py
from model import load
--- stubs.py
# Code generated by a tool. DO NOT EDIT.
from model import load
""",
}


@pytest.mark.parametrize("case", CASES)
def test_a_rename_reaches_just_the_certain_uses(case, tmp_path):
    check_project(tmp_path, CASES[case])
