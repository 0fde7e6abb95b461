#[link(name = "dep")]
extern "C" {
    fn g() -> i32;
}

fn main() {
    println!("{}", unsafe { g() });
}
