// Uses the parts of Rust's runtime that keep memory to the end. With an argument it also leaks.
fn main() {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line).unwrap();
    std::thread::spawn(move || println!("hello {line}")).join().unwrap();
    println!("{:?}", std::thread::current().name());
    if std::env::args().count() > 1 {
        std::mem::forget(std::hint::black_box(vec![1u8; 100]));
    }
}
