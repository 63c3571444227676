"""scripts/snippets and scripts/check-links find the faults that they are there for."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
SOURCE = """\
int main() {
  // [outer]
  int a = 1;
  // [inner]
  if (a) {
    ++a;
  }
  // [/inner]
  // [/outer]
  // [open]
}
"""


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.page = self.root / "README.md"

    def faults(self, script, *arguments):
        command = [sys.executable, SCRIPTS / script, *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1 if result.stderr else 0)
        return result.stderr


class Snippets(InFolder):
    def write(self, source, body="old\n"):
        (self.root / "a.cpp").write_text(SOURCE)
        text = f"Text.\n<!-- snippet: {source} -->\n```cpp\n{body}```\n\n```sh\nls\n```\n"
        self.page.write_text(text)
        return text

    def test_regions_are_dedented_joined_and_freed_of_marks(self):
        inner = "if (a) {\n  ++a;\n}\n"
        expected = self.write("a.cpp#outer,inner", f"int a = 1;\n{inner}\n{inner}")
        self.write("a.cpp#outer,inner")
        self.assertEqual(self.faults("snippets", self.page), "")
        self.assertEqual(self.page.read_text(), expected)
        self.assertEqual(self.faults("snippets", "--check", self.page), "")

    def test_a_check_reports_a_stale_block_and_leaves_it(self):
        text = self.write("a.cpp")
        self.assertIn(":2: the block differs", self.faults("snippets", "--check", self.page))
        self.assertEqual(self.page.read_text(), text)

    def test_a_source_must_exist(self):
        for source, fault in [("b.cpp", "no file"), ("a.cpp#x", "[x]"), ("a.cpp#open", "[/open]")]:
            self.write(source)
            self.assertIn(fault, self.faults("snippets", self.page))

    def test_no_code_passes_without_a_source(self):
        for start in ["```cpp", "```C++", "  ```python", "~~~py", "```"]:
            self.page.write_text(f"{start}\nx = 1\n{start.strip()[:3]}\n")
            self.assertIn(":1: the block n", self.faults("snippets", "--check", self.page))


class Links(InFolder):
    def check(self, readme):
        (self.root / "docs").mkdir(exist_ok=True)
        (self.root / "docs/a.md").write_text("# A\n## The `B`, and C\n```sh\n# Comment\n```\n")
        self.page.write_text(readme)
        return self.faults("check-links", self.root)

    def test_sound_links_and_code_pass(self):
        self.assertEqual(self.check("[b](docs/a.md#the-b-and-c) `f[0](x)` [w](https://a.b)"), "")

    def test_faults_are_named(self):
        self.assertIn(":2: there is no", self.check("[a](docs/a.md)\n[b](docs/b.md)"))
        self.assertIn("no heading #comment", self.check("[a](docs/a.md#comment)"))
        self.assertIn("no link leads to a.md", self.check("Nothing."))


if __name__ == "__main__":
    unittest.main()
