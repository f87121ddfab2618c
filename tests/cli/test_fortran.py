"""Names, advice and patches for Fortran."""
import platform
import unittest

import harness
from dialects import DialectTree
from planted import PlantedCase

FREE = """module m
  implicit none
  type :: traffic
    integer(8) :: sent = 0, received = 0
  end type
  type worker
    integer(8) steps
  end type
  type grid
    complex(8) :: phase
    integer(8), allocatable :: cells(:, :)
  end type
  real(8) :: flux(2, 8) = 0
  integer(8), dimension(-1:2) :: slots = 0
  integer :: columns(0:3, 2) = 0
  integer(8) :: hits = 0, hops = 0, hues = 0
  type(traffic) :: link
  type(grid) :: world
  type(worker), allocatable :: workers(:)
  integer(8), allocatable :: counts(:)
  integer(8), pointer :: aliased(:)
contains
%s
end module

subroutine legacy(total)
  integer total, lefts, rights, each
  common /turns/ lefts, rights /slot/ each(4)
  total = total + lefts + 2 * rights + each(2)
end

program main
  use m
  integer :: lefts, rights, each(4), total
  common /turns/ lefts, rights
  common /slot/ each
  allocate(workers(2), counts(0:2), world%%cells(2, 2))
  lefts = 1; rights = 2; each = 3; total = 0
  workers%%steps = 4
  counts = 5
  world%%cells = 1
  FLUX(1, :) = 6
  flux(2, &
       3) = 7 ! flux(9)
  slots(0:) = 8
  columns(:, 2) = 9
  columns(2:, 1) = 10
  link%%received = 11
  hops = hops + 12
  call legacy(total)
  call in_counts(1)
  ! more
  print *, 'flux(', flux, size(flux, 2), slots, columns, link%%received, total, hits, hops, hues
  print *, counts, workers(2)%%steps, sum(world%%cells), allocated(counts)
end program
"""
UPDATE = """subroutine in_{name}(me{dummy})
    integer :: me
    {declaration}
    {begin}
    !$omp atomic
    {place} = {place} + 1
    {end}
  end subroutine"""
HEAP = {  # the place that is updated, a declaration, and the name
    "counts": ("counts(me)", "", "m::counts(:)"),
    "workers": ("workers(me)%steps", "", "m::worker%steps"),
    "world": ("world%cells(me, me)", "", "m::world%cells(:,:)"),
    "aliased": ("aliased(me)", "", "m::aliased(:)"),
    "explicit": ("a(me)", "integer(8) :: a(me)", "a(:)"),
    "shared_explicit": ("a(me, 2)", "integer(8) :: a(me, *)", "a(:,:)"),
    "shared_assumed": ("a(me)", "integer(8) :: a(:)", "a(:)"),
    "shared_local": ("own(me)", "integer(8) :: own(8)", "own(:)"),
    "shared_allocated": ("own(me)", "integer(8), allocatable :: own(:)", "own(:)"),
}
SOURCE = FREE % "\n".join(
    UPDATE.format(name=name, place=place, declaration=declaration,
                  dummy=", a" if place.startswith("a(") else "",
                  begin="!$omp parallel firstprivate(me)" if "shared" in name else "",
                  end="!$omp end parallel" if "shared" in name else "")
    for name, (place, declaration, _) in HEAP.items())
FIXED = """      PROGRAM OLD
      INCLUDE 'block.h'
C     NHITS(1) is no use
      DO 10 I = 1, 4
   10 NHITS(I) =
     &   I
      CALL SHOW
      END
      SUBROUTINE SHOW
      INCLUDE 'block.h'
      PRINT *, NHITS
      END
"""


@harness.needs("gfortran", "objdump")
@unittest.skipUnless(platform.machine() == "x86_64", "looks for x86-64 instructions")
class Fortran(PlantedCase):
    built = None

    def setUp(self):
        self.tree = Fortran.built = Fortran.built or DialectTree(self, {"a.f90": SOURCE})
        self.tree.case = self

    def test_names_of_variables(self):
        for symbol, offsets, names in (
                ("__m_MOD_flux", (16, 24), "m::flux(1,2) m::flux(2,2)"),
                ("__m_MOD_slots", (0, 8), "m::slots(-1) m::slots(0)"),
                ("__m_MOD_columns", (12, 16), "m::columns(3,1) m::columns(0,2)"),
                ("__m_MOD_link", (0, 8), "m::link%sent m::link%received"),
                ("__m_MOD_world", (8, 24), "m::world%phase m::world%cells"),
                ("turns_", (0, 4), "/turns/lefts /turns/rights"),
                ("slot_", (0, 4), "/slot/each(1) /slot/each(2)")):
            self.assertEqual(self.tree.share(symbol, *offsets).fields(), set(names.split()))

    def test_names_behind_descriptors_arguments_and_regions(self):
        for tree in self.tree, DialectTree(self, {"a.f90": SOURCE}, "-O0"):
            for case, (_, _, name) in HEAP.items():
                with self.subTest(case, flags=tree.flags):
                    region = "._omp_fn.0" if "shared" in case else ""
                    symbol = next(s for s in tree.at
                                  if s.startswith(f"__m_MOD_in_{case}{region[:-1]}")
                                  and bool(region) == ("." in s))
                    fields = tree.on_heap(symbol, 0, 8).finding()["fields"]
                    self.assertEqual([(field["name"], field["function"]) for field in fields],
                                     [(name, f"m::in_{case}")])

    def test_advice_is_fortran(self):
        for symbol, offsets, code in (
                ("__m_MOD_flux", (0, 8), "real(8) :: flux(8,2,8) ! flux(...) becomes flux(1, ...)"),
                ("__m_MOD_columns", (12, 16), "integer(4) :: columns(0:3 + 16,2)"),
                ("__m_MOD_link", (0, 8), "type :: traffic\n    integer(8) :: sent\n"
                 "    character(64) :: gap1 ! against false sharing\n"
                 "    integer(8) :: received\nend type"),
                ("turns_", (0, 4), "common /turns/ lefts, turns_gap1, rights")):
            finding = self.tree.share(symbol, *offsets).finding()
            self.assertIn(code, finding["advice_details"]["code"])
        self.assertIn("make the thread's index the last",
                      self.tree.share("__m_MOD_flux", 0, 8).finding()["advice_details"]["notes"])

    def test_patches(self):
        tree = self.tree
        text = tree.patched_all(
            (tree.share, "__m_MOD_flux", 0, 8), (tree.share, "__m_MOD_slots", 0, 8),
            (tree.share, "__m_MOD_columns", 12, 16), (tree.share, "__m_MOD_link", 0, 8),
            (tree.share, "turns_", 0, 4), (tree.share, "slot_", 0, 4),
            (tree.on_heap, "__m_MOD_in_counts", 0, 8), (tree.on_heap, "__m_MOD_in_workers", 0, 8),
            (tree.on_heap, "__m_MOD_in_world", 0, 8))
        self.assertIn("counts(8, 0:2), world%cells(8, 2, 2))", text)
        self.assertIn("integer(8) steps\n    character(64) :: gap1", text)

    def test_neighbouring_variables(self):
        tree = self.tree
        first = tree.first_of_a_pair("__m_MOD_hits", "__m_MOD_hops", "__m_MOD_hues")
        self.assertIn("hops(9) = hops(9) + 12", tree.patched_all((tree.share, first, 0, 8)))

    def test_fixed_form_and_included_files(self):
        tree = DialectTree(self, {"a.f": FIXED, "block.h": "      COMMON /COUNTS/ NHITS(4)\n"},
                           "-std=legacy")
        tree.share("counts_", 0, 4).refused_with("      CALL", "      J = " + " " * 53 + "NHITS(1)",
                                                 "past column 72")
        self.assertIn("C     NHITS(1) is no use\n      DO 10 I = 1, 4\n   10 NHITS(1, I) =",
                      tree.patched_all((tree.share, "counts_", 0, 4)))

    def test_what_would_change_the_program_is_left_alone(self):
        for symbol, offset, cases in (
                ("__m_MOD_flux", 8, (("call solve(flux)", "hands on the whole"),
                                     ("call solve(flux(1, 1))", "hands on a part"),
                                     ("print *, lbound(flux)", "hands on the whole"),
                                     ("associate(f => flux)", "hands on the whole"),
                                     ("!$omp parallel reduction(+:flux)", "OpenMP clause"),
                                     ("block; real :: flux(3, 3); end block", "more than once"))),
                ("__m_MOD_link", 8, (("write(1) link", "would see the padding"),
                                     ("call MPI_Bcast(link, 16)", "would see the padding"),
                                     ("link = traffic(1, 2)", "constructs"))),
                ("turns_", 4, (("common /turns/ other", "does not list"),
                               ("equivalence (lefts, x(1))", "relies on the layout")))):
            self.tree.share(symbol, 0, offset)
            for addition, reason in cases:
                self.tree.refused_with("  ! more", addition, reason)
        from_c = self.tree.root / "other.c"
        from_c.write_text("extern int turns_[2];\n")
        self.addCleanup(from_c.unlink)
        self.tree.refused("uses /turns/ from C")


if __name__ == "__main__":
    harness.main()
