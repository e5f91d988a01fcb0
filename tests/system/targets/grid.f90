module grid
  implicit none
  real, allocatable :: cells(:), edges(:)
  interface
    module subroutine refine(n)
      integer, intent(in) :: n
    end subroutine
  end interface
contains
  subroutine setup(n)
    integer, intent(in) :: n
    call inner()
  contains
    subroutine inner()
      allocate(cells(n))
    end subroutine
  end subroutine
end module

submodule (grid) fine
contains
  module subroutine refine(n)
    integer, intent(in) :: n
    allocate(edges(n))
  end subroutine
end submodule

subroutine outside(n)
  integer, intent(in) :: n
  real, pointer, save :: kept(:)
  allocate(kept(n))
end subroutine

program solver
  use grid
  call setup(1009)
  call refine(2003)
  call outside(3001)
  print *, size(cells)
end program
