! Sharing as Fortran with OpenMP has it. The argument chooses a case of answers.tsv.
module tallies
  implicit none
  integer, parameter :: batch = 100000

  type :: traffic
    integer(8) :: sent = 0
    integer(8) :: received = 0
  end type

  type :: worker
    integer :: steps = 0
    real :: energy = 0
  end type

  real(8) :: flux(2, 8) = 0
  integer(8) :: apart(-15:16, 2) = 0
  type(traffic) :: link
  type(worker), allocatable :: workers(:)
  integer(8), allocatable :: hits(:)

contains

  subroutine step(which, me, i)
    integer, intent(in) :: which, me, i
    integer :: lefts, rights
    common /turns/ lefts, rights
    select case (which)
    case (1)
      !$omp atomic
      flux(me, mod(i, 4) + 1) = flux(me, mod(i, 4) + 1) + 1
    case (2)
      if (me == 1) then
        !$omp atomic
        link%sent = link%sent + 1
      else
        !$omp atomic
        link%received = link%received + 1
      end if
    case (3)
      if (me == 1) then
        !$omp atomic
        lefts = lefts + 1
      else
        !$omp atomic
        rights = rights + 1
      end if
    case (4)
      !$omp atomic
      hits(me) = hits(me) + 1
    case (5)
      !$omp atomic
      workers(me)%steps = workers(me)%steps + 1
    case (7)
      !$omp atomic
      apart(0, 1) = apart(0, 1) + 1
    end select
  end subroutine
end module

program sweep
  use omp_lib
  use tallies
  implicit none
  character(*), parameter :: cases(8) = [character(10) :: 'columns', 'components', 'common', &
                                         'allocated', 'workers', 'local', 'counter', 'padded']
  character(32) :: name
  integer :: which, me, i, lefts, rights
  integer(8) :: steps, counted, partial(0:1)
  real(8) :: deadline
  common /turns/ lefts, rights

  call get_command_argument(1, name)
  which = findloc(cases == name(len('fortran-') + 1:), .true., 1)
  allocate(workers(2), hits(2))
  hits = 0
  partial = 0
  lefts = 0
  rights = 0
  steps = 0
  deadline = omp_get_wtime() + 0.2
  !$omp parallel num_threads(2) private(me, i) firstprivate(which, deadline) reduction(+:steps)
  me = omp_get_thread_num() + 1
  do while (omp_get_wtime() < deadline)
    do i = 1, batch
      if (which == 6) then
        !$omp atomic
        partial(me - 1) = partial(me - 1) + 1
      else if (which == 8) then
        !$omp atomic
        apart(0, me) = apart(0, me) + 1
      else
        call step(which, me, i)
      end if
    end do
    steps = steps + batch
  end do
  !$omp end parallel

  counted = nint(sum(flux), 8) + link%sent + link%received + lefts + rights + sum(hits)
  counted = counted + sum(workers%steps) + sum(partial) + sum(apart)
  if (counted /= steps) error stop
  print *, 'every step was counted'
end program
