//! Detects, runs and reads for real. Needs pytest, npm, go, make, cc, gradle, and Maven with Debian's junit4,
//! libsurefire-java, libmaven-compiler-plugin-java and libmaven-resources-plugin-java.

use capstan_checks::Status::{CannotStart, NoTests};

use crate::runs::{ADD, repair, status_of};

#[test]
fn pytest() {
    let test = "from calc import add\ndef test_add():\n    assert add(1, 2) == 3\n";
    let files = [
        ("api/pyproject.toml", "[project]\nname = 'calc'"),
        ("api/src/calc.py", ADD),
        ("api/tests/test_calc.py", test),
    ];
    repair(&files, "api/src/calc.py", "tests/test_calc.py::test_add");
    status_of(&[("test_a.py", "import pytest\n@pytest.mark.skip\ndef test_a(): pass")], "a.py", NoTests);
}

#[test]
fn npm() {
    let test =
        "const add = require('./calc');\nrequire('node:test')('adds', () => require('assert').equal(add(1, 2), 3));";
    let manifest = r#"{"scripts":{"test":"node --test"}}"#;
    repair(
        &[("package.json", manifest), ("calc.js", "module.exports = (a, b) => a - b;"), ("calc.test.js", test)],
        "calc.js",
        "adds",
    );
    status_of(&[("package.json", manifest)], "a.js", NoTests);
    status_of(&[("package.json", r#"{"scripts":{"test":"not-installed"}}"#)], "a.js", CannotStart);
    let needy = r#"{"scripts":{"test":"node --test"},"dependencies":{"not-installed":"1"}}"#;
    status_of(&[("package.json", needy), ("a.test.js", "require('not-installed')")], "a.js", CannotStart);
}

#[test]
fn go() {
    let module = ("go.mod", "module x.test/calc\ngo 1.18\n");
    let test = "package calc\nimport \"testing\"\nfunc TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }\n";
    let source = ("calc.go", "package calc\nfunc Add(a, b int) int { return a - b }\n");
    repair(&[module, source, ("calc_test.go", test)], "calc.go", "x.test/calc TestAdd");
    status_of(&[module, source], "calc.go", NoTests);
}

#[test]
fn make() {
    let test = "#include <stdio.h>\nint add(int, int);\nint main() { printf(\"1..1\\n%sok 1 - adds\\n\", add(1, 2) == 3 ? \"\" : \"not \"); }";
    let makefile = ("Makefile", "check:\n\tcc -o t t.c calc.c\n\t./t\n");
    repair(&[makefile, ("t.c", test), ("calc.c", "int add(int a, int b) { return a - b; }")], "calc.c", "adds");
    status_of(&[("Makefile", "test:\n\tnot-installed\n")], "a.c", CannotStart);
}

const CALC: (&str, &str) =
    ("a/src/main/java/Calc.java", "public class Calc { public static int add(int a, int b) { return a - b; } }");
const CALC_TEST: (&str, &str) = (
    "b/src/test/java/CalcTest.java",
    "public class CalcTest { @org.junit.Test public void adds() { org.junit.Assert.assertEquals(3, Calc.add(1, 2)); } }",
);

#[test]
fn maven() {
    let plugin = |name: &str| {
        let versions =
            std::fs::read_dir(format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin")).unwrap();
        let version = versions.map(|entry| entry.unwrap().file_name().into_string().unwrap()).min().unwrap();
        format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>")
    };
    let name = |artifact: &str, version: &str| {
        format!("<groupId>junit</groupId><artifactId>{artifact}</artifactId><version>{version}</version>")
    };
    let pom = |artifact: &str, rest: &str| {
        format!("<project><modelVersion>4.0.0</modelVersion>{}{rest}</project>", name(artifact, "1"))
    };
    let module = |artifact: &str, needs: &str| {
        pom(artifact, &format!("<parent>{}</parent><dependencies>{needs}</dependencies>", name("p", "1")))
    };
    let needs = [name("a", "1"), name("junit", "4.x")].map(|name| format!("<dependency>{name}</dependency>")).concat();
    let root = pom(
        "p",
        &format!(
            "<packaging>pom</packaging><modules><module>a</module><module>b</module><module>c</module></modules><properties>\
         <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>\
         <build><plugins>{}</plugins></build>",
            ["resources", "compiler", "surefire"].map(plugin).concat()
        ),
    );
    let (a, b, c) = (module("a", ""), module("b", &needs), module("c", ""));
    let repository = (".mvn/maven.config", "-Dmaven.repo.local=/usr/share/maven-repo");
    let files =
        [("pom.xml", &*root), ("a/pom.xml", &a), ("b/pom.xml", &b), ("c/pom.xml", &c), repository, CALC, CALC_TEST];
    repair(&files, CALC.0, "adds(CalcTest)");
    status_of(&[("pom.xml", &pom("p", "")), (".mvn/maven.config", "-Dmaven.repo.local=empty")], "A.java", CannotStart);
}

#[test]
fn gradle() {
    let needs = "dependencies { implementation project(':a')\n testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }";
    let files = [
        ("settings.gradle", "rootProject.name = 'calc'\ninclude 'a', 'b'"),
        ("a/build.gradle", "apply plugin: 'java'"),
        ("b/build.gradle", &format!("apply plugin: 'java'\n{needs}")),
        CALC,
        CALC_TEST,
    ];
    repair(&files, CALC.0, "CalcTest > adds");
}
