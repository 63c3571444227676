// CSV as people and programs save it.

#include "io/csv_testing.hpp"

namespace hearth::test {
namespace {

using namespace std::string_literals;

TEST(CsvForms, OneTableInManySpellings) {
  for (const char* text : {
           "1,2.5,3\n4,5,-6\n",
           "a,b,c\r\n1,2.5,3\r\n4,5,-6",
           "a,b,c\r1,2.5,3\r4,5,-6\r",
           "a,b,c\n1,2.5,3\r\n4,5,-6\r\r\n\n",
           "\uFEFF1,2.5,3\n4,5,-6\n",
           "a;b;c\n1;2,5;3\n4;5;-6\n",
           "1;2.5;3\n4;5;-6\n",
           "1\t2,5\t3\n4\t5\t-6\n",
           "a, m|b, s|c\n1|2.5|3\n4|5|-6\n",
           "  1   2.5\t3 \n  4   5   -6\n",
           "a, b, c\n1, 2.5 , 3\n4, 5, -6 \n",
           "\"a\",\"b\"\"\",\"c\nd\"\n\"1\",\"2.5\", \"3\"\n\"4\",\"5\",\"-6\"\n",
           "a,b,c\n1,\"2,5\",3\n4,5,-6\n",
           "a,b,c,\n1,2.5,3,\n4,5,-6,\n",
           "a,b,c\n1,2.5,3,\n4,5,-6,\n",
           "a,b,c,,\n1,2.5,3,,\n,,,,\n  \n4,5,-6,,\n,,,,\n",
           "sep=;\na;b;c\n1;2.5;3\n4;5;-6\n",
           "Sales of 2024, by month\n\na,b,c\n1,2.5,3\n4,5,-6\n",
           "Sales,,\na,b,c\n1,2.5,3\n4,5,-6\n",
           "Sales,,\n,,\n1,2.5,3\n4,5,-6\n",
           "Sales\n1,2.5,3\n4,5,-6\n",
           "Exported;2024-05-01\nRows;2\n\na;b;c\n1;2,5;3\n4;5;-6\n",
           "# made by a run of 7, 8, 9\n# a b c\n1.0e+00 2.5E0 3\n4 +5 \u22126\n",
           "Run, 5\n\na b c\n1 2.5 3\n4 5 -6\n",
           "1.0D+00,.25e1,3.\n4,5,-6\n",
       }) {
    EXPECT_TRUE(loads_as(text, 3, {1, 2.5, 3, 4, 5, -6})) << text;
  }
}

TEST(CsvForms, OneColumn) {
  EXPECT_TRUE(loads_as("1\n2\n\n3", 1, {1, 2, 3}));
  EXPECT_TRUE(loads_as("body mass\n1.5\n\"\"\n3\n", 1, {1.5, missing, 3}));
  EXPECT_TRUE(loads_as("x\n1\n\n3\n", 1, {1, missing, 3}, {.keep_blank_rows = true}));
  EXPECT_TRUE(is_refused("mass\n1,5\n2,25\n", "set separator = ','"));
  EXPECT_TRUE(loads_as("mass\n1,5\n2,25\n", 1, {1.5, 2.25}, {.separator = ';'}));
  EXPECT_TRUE(loads_as("mass\n1,5\n2,25\n", 1, {1.5, 2.25}, {.decimal = ','}));
  EXPECT_TRUE(loads_as("mass\n1,5\n2,25\n", 2, {1, 5, 2, 25}, {.separator = ','}));
}

TEST(CsvForms, MissingValues) {
  EXPECT_TRUE(loads_as("a,b,c\nNA,,n/a\n4,NaN,null\n#N/A,true,-inf\n", 3,
                       {missing, missing, missing, 4, missing, missing, missing, 1, -INFINITY}));
  EXPECT_TRUE(
      loads_as("1,?\n-999,4\n", 2, {1, 0, 0, 4}, {.missing = {"?", "-999"}, .fill_value = 0}));
  EXPECT_TRUE(loads_as("a,b\n1,\n2,\n", 2, {1, missing, 2, missing}));
  EXPECT_TRUE(
      loads_as("1,2\n,\n3,4\n", 2, {1, 2, missing, missing, 3, 4}, {.keep_blank_rows = true}));
  EXPECT_TRUE(is_refused("1,2\n3,\n", "line 2, column 2: \"\" is a missing value", {}, int32));
}

TEST(CsvForms, ColumnsByNameAndPosition) {
  const std::string text =
      "Birds\nkind,Mass ,note,2024\nauk,NA,,NA\ntern,1.5,5\" long,7\ngull,2,\"a, "
      "\"\"b\"\"\nc\",8\n";
  const Values expected{missing, missing, 7, 1.5, 8, 2};
  EXPECT_TRUE(loads_as(text, 2, expected, {.columns = {"2024", "mass"}}));
  EXPECT_TRUE(loads_as(text, 2, expected, {.header = true, .column_indices = {3, 1}}));
  EXPECT_TRUE(
      is_refused(text, R"(no column "size"; line 2 holds "kind", "Mass")", {.columns = {"size"}}));
  EXPECT_TRUE(is_refused(text, "columns are 0 to 3", {.column_indices = {4}}));
  EXPECT_TRUE(is_refused("a,a\n1,2\n", "both named \"a\"", {.columns = {"a"}}));
  EXPECT_TRUE(loads_as(",0,1\n0,5,6\n1,7,8\n", 3, {0, 5, 6, 1, 7, 8}));

  const Scratch scratch;
  EXPECT_EQ(io::load_csv_header(scratch.write("a.csv", "# x y\n1 2\n")),
            (std::vector<std::string>{"x", "y"}));
  EXPECT_TRUE(io::load_csv_header(scratch.write("b.csv", "1,2\n")).empty());
  EXPECT_EQ(io::load_csv(scratch.write("c.csv", "a,b\n"), {.split = 0}).shape(), (Shape{0, 2}));
}

TEST(CsvForms, AmbiguousMarksNeedAnOption) {
  const std::string text = "a;b\n7;8\n1,234;5\n";
  EXPECT_TRUE(
      is_refused(text, R"(line 3, column 1 ("a"): "1,234" is ambiguous; set decimal = ',')"));
  EXPECT_TRUE(loads_as(text, 2, {7, 8, 1.234, 5}, {.decimal = ','}));
  EXPECT_TRUE(loads_as(text, 2, {7, 8, 1234, 5}, {.thousands = ','}));
  EXPECT_TRUE(loads_as(text + "9;0,5\n", 2, {7, 8, 1.234, 5, 9, 0.5}));
  EXPECT_TRUE(is_refused("1.234;5\n", "is ambiguous"));
  EXPECT_TRUE(is_refused("1,5;2\n3;4\n5;6.5\n", "line 3, column 2: \"6.5\" has '.' where earlier"));
  EXPECT_TRUE(is_refused("a;b\n1.234,5;2\n", "set thousands = '.'"));
  EXPECT_TRUE(is_refused("a;b\n1\u00A0234,5;2\n", "set thousands = ' '"));
  EXPECT_TRUE(loads_as("1.234,5;1.000.000\n", 2, {1234.5, 1e6}, {.thousands = '.'}));
  EXPECT_TRUE(loads_as("1\u00A0234,5;2 000\n", 2, {1234.5, 2000}, {.thousands = ' '}));
  EXPECT_TRUE(is_refused("1;2\n1.5;2\n", "is no number", {.thousands = '.'}));
}

TEST(CsvForms, NoRowOfDataIsTakenForATitle) {
  EXPECT_TRUE(is_refused("1,2\n3,4,5\n6,7,8\n", "line 1, column 3: the row \"1,2\" has 2 cells"));
  EXPECT_TRUE(is_refused("a,b\n1,5,2,5\n3,5,4,5\n", "line 1"));
  EXPECT_TRUE(is_refused("a,b\nabout 1,2\n3,4\n5,6\n", "line 2, column 1"));
  EXPECT_TRUE(is_refused("a,b\n#DIV/0!,#REF!\n3,4\n5,6\n", "line 2, column 1"));
  EXPECT_TRUE(is_refused("a,b\nx,\n3,4\n5,6\n", "line"));
  EXPECT_TRUE(is_refused("a1,1,2\nb2,NA,NA\n33,3,4\n44,5,6\n", "line 1, column 1"));
  EXPECT_TRUE(is_refused("12%\n3\n4\n", "line 1, column 1"));
  EXPECT_TRUE(is_refused("id,2023,2024\n1,2,3\n4,5,6\n", "set header or skip_rows"));
  EXPECT_TRUE(loads_as("id,2023,2024\n1,2,3\n", 3, {1, 2, 3}, {.header = true}));
  EXPECT_TRUE(is_refused("a,b\n1,2\n", "line 1, column 1", {.header = false}));
}

TEST(CsvForms, LinesAroundTheTable) {
  const std::string units = "a,b\nm,s\n1,2\n3,4\n";
  EXPECT_TRUE(
      is_refused(units, "set skip_rows = 1 if line 2 names the columns, or skip_after_header = 1"));
  EXPECT_TRUE(loads_as(units, 2, {1, 2, 3, 4}, {.skip_rows = 1}));
  EXPECT_TRUE(loads_as(units, 2, {1, 2, 3, 4}, {.skip_after_header = 1}));
  EXPECT_TRUE(is_refused(units, "set skip_after_header", {.columns = {"b"}}));
  const std::string totals = "a,b\r\n1,2\r\n3,4\r\nTotal,6\r\n\r\n";
  EXPECT_TRUE(is_refused(totals, "set skip_footer"));
  EXPECT_TRUE(loads_as(totals, 2, {1, 2, 3, 4}, {.skip_footer = 1}));
  EXPECT_TRUE(is_refused(totals, "no table from line 6", {.skip_rows = 9}));
}

TEST(CsvForms, CommentsAmongTheRows) {
  for (const char* text : {
           "# x y\n1 2\n# x y\n3 4\n# the footer\n",
           "x,y\r\n# one,\"open\r\n1,2\r\n#\r\n# 7,8\r\n\"3\",4\r\n####",
           "# the \"best run\n1 2\n## 5\" and \"more\n3 4\n",
           "1,2,\n# a,b,c\n3,4,\n",
       }) {
    EXPECT_TRUE(loads_as(text, 2, {1, 2, 3, 4})) << text;
  }
  EXPECT_TRUE(loads_as("x,y\n1,2\n# 7,8\n3,4\n", 1, {2, 4}, {.columns = {"y"}}));

  // None of these is a comment.
  EXPECT_TRUE(loads_as("n,t\n1,\"a\n# b\",\"\"\n2,c\n", 1, {1, 2}, {.columns = {"n"}}));
  EXPECT_TRUE(loads_as("what,n\nage,1\n# of cases,2\n", 1, {1, 2}, {.columns = {"n"}}));
  EXPECT_TRUE(loads_as("1,2\n#N/A,4\n", 2, {1, 2, missing, 4}));
  EXPECT_TRUE(is_refused("1,2\n3,4\n####,6\n7,8\n", "line 3, column 1"));
  EXPECT_TRUE(is_refused("1\n3\n####\n7\n", "line 3, column 1"));
  EXPECT_TRUE(is_refused("x\r\n3\r\n####\r\n7\r\n", "line 3, column 1"));
  EXPECT_TRUE(is_refused("1,2\n# a\n3,4\n#5,6\n7,8\n", "line 4, column 1"));
}

/// How many warnings all ranks print for a load. Each must hold `words`.
Index warnings(const std::string& text, const std::string& words, const io::CsvOptions& csv = {}) {
  const Scratch scratch;
  const std::string path = scratch.write("a.csv", text);
  testing::internal::CaptureStderr();
  io::load_csv(path, {.split = 0}, csv);
  const std::string own = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(own.empty() || own.find(words) != std::string::npos) << own;
  const Tensor count = Tensor::full({}, std::ranges::count(own, '\n'), {int64, cpu});
  Communicator().allreduce(count);
  return count.item<Index>();
}

TEST(CsvForms, EmptyRowsThatShiftOthersAreReported) {
  EXPECT_EQ(warnings("a,b\n1,2\n3,4\n,\n,\n,\n,\n,\n,\n5,6\n,\n", "first at line 4;"), 1);
  EXPECT_EQ(warnings("a,b\n1,2\n3,4\n,\n5,6\n", "", {.keep_blank_rows = true}), 0);
  EXPECT_EQ(warnings("Title,\n,\na,b\n1,2\n\n3,4\n,\n,\n", ""), 0);
}

TEST(CsvForms, TheNamesThatPandasGivesAnArray) {
  EXPECT_TRUE(loads_as(",0\n0,5\n1,7\n", 2, {0, 5, 1, 7}));
  EXPECT_TRUE(loads_as(",0\n4,5\n", 2, {missing, 0, 4, 5}));
  const std::string text = "0,1\n0.5,0.25\n";
  EXPECT_EQ(warnings(text, "line 1 is taken for data"), 1);
  EXPECT_EQ(warnings(text, "", {.header = false}), 0);
  EXPECT_TRUE(loads_as(text, 2, {0.5, 0.25}, {.header = true}));
}

TEST(CsvForms, AColumnThatStartsEmptyIsNotLost) {
  std::string text;
  Values expected;
  for (int row = 0; row < 300; ++row) {
    text += "1,\n";
    expected.insert(expected.end(), {1, missing});
  }
  text += "2,3\n";
  expected.insert(expected.end(), {2, 3});
  EXPECT_TRUE(is_refused(text, "list all in column_indices"));
  EXPECT_TRUE(loads_as(text, 2, expected, {.column_indices = {0, 1}}));
}

TEST(CsvForms, WhatIsNoTableIsNamed) {
  EXPECT_TRUE(is_refused("", "empty"));
  EXPECT_TRUE(is_refused("\n \n", "blank"));
  EXPECT_TRUE(
      is_refused("\xFF\xFE"
                 "1\0,\0"s,
                 "UTF-16"));
  EXPECT_TRUE(is_refused("1\0,\0"s, "UTF-16"));
  EXPECT_TRUE(is_refused("\x1F\x8B\x08", "gzip"));
  EXPECT_TRUE(is_refused("PK\3\4", "workbook"));
  EXPECT_TRUE(
      is_refused("1,2\n3,4\n5,\"6\n7,8\n", "line 3: a quote opens a cell, and is never closed"));
  EXPECT_TRUE(is_refused("n,t\n1,\"a\n2,b\n3,\"c\"\n", "line 2, column 2", {.columns = {"n"}}));
  EXPECT_TRUE(throws<ValueError>("separator", [] { io::load_csv("a", {}, {.separator = '1'}); }));
}

}  // namespace
}  // namespace hearth::test
